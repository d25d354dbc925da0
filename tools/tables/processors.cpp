// Features, processors, and the hardware modes that choose an operand's register class.
#include "tables.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/TargetParser.h"
#include <set>

using namespace llvm;

namespace {

std::string featureNames(const MCSubtargetInfo &target, const FeatureBitset &bits) {
  std::vector<std::string> names;
  for (const auto &feature : target.getAllProcessorFeatures())
    if (bits[feature.Value])
      names.push_back(feature.Key);
  return list(names);
}

unsigned modeWith(MCSubtargetInfo &target, const FeatureBitset &bits) {
  target.setFeatureBits(bits);
  return target.getHwMode(MCSubtargetInfo::HwMode_RegInfo);
}

// The features that change the mode of some processor.
std::set<unsigned> decidingFeatures(MCSubtargetInfo &target) {
  std::set<unsigned> deciding;
  for (const auto &cpu : target.getAllProcessorDescriptions()) {
    FeatureBitset bits = functionFor(cpu.Key).getSubtarget().getFeatureBits();
    for (const auto &feature : target.getAllProcessorFeatures())
      if (modeWith(target, bits) != modeWith(target, FeatureBitset(bits).flip(feature.Value)))
        deciding.insert(feature.Value);
  }
  return deciding;
}

void writeModes(MCSubtargetInfo &target, const MCInstrInfo &info) {
  int classesPerMode = 0;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
    for (const MCOperandInfo &operand : info.get(opcode).operands())
      if (operand.isLookupRegClassByHwMode())
        classesPerMode = std::max(classesPerMode, operand.RegClass + 1);
  Table modes("hardware-modes", "features that are on, class of each @N operand (-1 for none)");
  std::set<unsigned> deciding = decidingFeatures(target);
  for (unsigned choice = 0; choice < 1u << deciding.size(); ++choice) {
    FeatureBitset bits;
    for (auto [index, feature] : enumerate(deciding))
      if (choice >> index & 1)
        bits.set(feature);
    const int16_t *classes = info.getRegClassByHwModeTable(modeWith(target, bits));
    modes.row(featureNames(target, bits), list(Numbers(classes, classes + classesPerMode)));
  }
}

} // namespace

void writeProcessors() {
  const TargetMachine &machine = functionFor("gfx900").getTarget();
  MCSubtargetInfo &target = *machine.getTarget().createMCSubtargetInfo(machine.getTargetTriple(), "gfx900", "");
  Table features("features", "name, features that it implies");
  for (const auto &feature : target.getAllProcessorFeatures())
    features.row(feature.Key, featureNames(target, feature.Implies.getAsBitset()));
  Table processors("processors", "name, major ISA version, features");
  for (const auto &cpu : target.getAllProcessorDescriptions())
    processors.row(cpu.Key, AMDGPU::getIsaVersion(cpu.Key).Major, featureNames(target, cpu.Implies.getAsBitset()));
  writeModes(target, *machine.getMCInstrInfo());
}
