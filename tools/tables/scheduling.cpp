// Scheduling models: how long instructions take, and which parts of the hardware they keep busy.
#include "tables.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetSchedule.h"

using namespace llvm;

namespace {

// The number of a class's row in `timings`, or -1 if the model says nothing of it.
long timing(Table &timings, const TargetSubtargetInfo &target, const MCSchedClassDesc &desc) {
  if (!desc.isValid() || desc.isVariant())
    return -1;
  Numbers latencies, resources, cycles;
  for (unsigned def = 0; def < desc.NumWriteLatencyEntries; ++def) {
    int latency = target.getWriteLatencyEntry(&desc, def)->Cycles;
    latencies.push_back(latency < 0 ? 1000 : latency);
  }
  unsigned exclusive = 0, inOrder = 0;
  for (const auto &use : make_range(target.getWriteProcResBegin(&desc), target.getWriteProcResEnd(&desc))) {
    resources.push_back(use.ProcResourceIdx);
    cycles.push_back(use.ReleaseAtCycle);
    int buffer = target.getSchedModel().getProcResource(use.ProcResourceIdx)->BufferSize;
    exclusive = buffer == 0 ? use.ReleaseAtCycle : exclusive;
    inOrder |= buffer == 1;
  }
  int delay = desc.NumReadAdvanceEntries ? -target.getReadAdvanceCycles(&desc, 0, 0) : 0;
  return timings.shared(join_items(" ", utostr(desc.NumMicroOps), list(latencies), itostr(delay), list(resources),
                                   list(cycles), utostr(exclusive), utostr(inOrder)));
}

// An instruction whose register operands are all `name` and whose other operands are all `value`.
MachineInstr *sample(MachineFunction &function, const MCInstrDesc &desc, StringRef name, int value) {
  const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  unsigned reg = 1;
  while (name != registers.getName(reg))
    ++reg;
  MachineInstrBuilder inst = BuildMI(&function.front(), DebugLoc(), desc);
  for (auto [index, operand] : enumerate(desc.operands()))
    if (operand.RegClass >= 0 || desc.Opcode == TargetOpcode::COPY)
      inst.addReg(reg, getDefRegState(index < desc.getNumDefs()));
    else
      inst.addImm(value);
  return inst;
}

// Some opcodes have a timing for each form: scalar or small formats, vectors of up to 256 bits or 8-bit formats, and wider.
std::string forms(Table &timings, MachineFunction &function) {
  const TargetSubtargetInfo &target = function.getSubtarget();
  TargetSchedModel model;
  model.init(&target);
  function.push_back(function.CreateMachineBasicBlock());
  Numbers opcodes, ofForm[3];
  for (unsigned opcode = 0; model.hasInstrSchedModel() && opcode < target.getInstrInfo()->getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = target.getInstrInfo()->get(opcode);
    if (!target.getSchedModel().getSchedClassDesc(desc.getSchedClass())->isVariant())
      continue;
    opcodes.push_back(opcode);
    const std::array names{"SGPR0", "VGPR0", "VGPR0_VGPR1_VGPR2_VGPR3_VGPR4_VGPR5_VGPR6_VGPR7_VGPR8"};
    for (auto [form, name] : enumerate(names)) {
      MachineInstr *inst = sample(function, desc, name, form ? 0 : 4);
      ofForm[form].push_back(timing(timings, target, *model.resolveSchedClass(inst)));
    }
  }
  return join_items(" ", list(opcodes), list(ofForm[0]), list(ofForm[1]), list(ofForm[2]));
}

} // namespace

void writeSchedulingModels() {
  Table timings("timings", "number, issue cycles, latency of each def, delay of the first read, resources, cycles on "
                           "each, cycles on the matrix unit, whether it waits in order");
  Table models("scheduling-models", "processors, timing of each scheduling class (-1 for none), opcodes whose timing "
                                    "depends on their operands, their timings in each of three forms");
  std::map<unsigned, std::vector<std::string>> users;
  for (const auto &cpu : functionFor("gfx900").getSubtarget().getAllProcessorDescriptions())
    users[cpu.SchedModel->getProcessorID()].push_back(cpu.Key);
  for (const auto &[_, processors] : users) {
    MachineFunction &function = functionFor(processors.front());
    const MCSchedModel &model = function.getSubtarget().getSchedModel();
    Numbers ofClass;
    for (unsigned number = 0; number < model.NumSchedClasses; ++number)
      ofClass.push_back(timing(timings, function.getSubtarget(), *model.getSchedClassDesc(number)));
    models.row(list(processors), list(ofClass), forms(timings, function));
  }
}
