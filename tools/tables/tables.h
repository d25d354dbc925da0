// What the table writers share: a machine function to ask about, and the text format.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include <fstream>
#include <map>
#include <string>
#include <vector>

using Numbers = std::vector<long>;

// An empty function compiled for `cpu`. It lives until the program ends.
llvm::MachineFunction &functionFor(llvm::StringRef cpu, unsigned callingConvention = llvm::CallingConv::C);

// Comma-separated, with `first..last` or `first..last/step` for a progression and `value*count` for a repetition.
std::string list(const Numbers &numbers);
// Comma-separated, or `-` for none.
std::string list(const std::vector<std::string> &words);
std::string hex(uint64_t value);

// One data file: a line for each row, with blanks between the columns.
class Table {
public:
  Table(const std::string &name, const std::string &columns);

  template <typename First, typename... Rest> void row(const First &first, const Rest &...rest) {
    file << first;
    ((file << ' ' << rest), ...);
    file << '\n';
  }

  // The number of the row with this text, which is added if it is new.
  long shared(const std::string &text) {
    auto [entry, added] = numbers.emplace(text, numbers.size());
    if (added)
      row(entry->second, text);
    return entry->second;
  }

private:
  std::ofstream file;
  std::map<std::string, long> numbers;
};

void writeRegisters();
void writeOpcodes();
void writeProcessors();
void writeSchedulingModels();
