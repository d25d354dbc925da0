// Registers, units, subregister indices, classes and register masks.
#include "tables.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace {

std::string className(const TargetRegisterInfo &info, const TargetRegisterClass *regClass) {
  return regClass ? StringRef(info.getRegClassName(regClass)).lower() : "-";
}

// A tuple of consecutive registers is written `vgpr4..7`.
std::string shortName(StringRef name) {
  SmallVector<StringRef> parts;
  name.split(parts, '_');
  StringRef bank = parts[0].rtrim("0123456789");
  unsigned first;
  if (parts.size() < 2 || parts[0].drop_front(bank.size()).getAsInteger(10, first))
    return name.lower();
  for (auto [index, part] : enumerate(parts))
    if (part != (bank + Twine(first + index)).str())
      return name.lower();
  return parts[0].lower() + ".." + utostr(first + parts.size() - 1);
}

Numbers untilNegative(const int *values) {
  Numbers numbers;
  while (*values >= 0)
    numbers.push_back(*values++);
  return numbers;
}

void writePhysical(const TargetRegisterInfo &info) {
  Table shapes("register-shapes", "number, subregister indices, distance to each subregister, lanes of each unit");
  Table registers("registers", "name, units, shape, encoding, base class, minimal class, traits");
  registers.row("noreg", "-", shapes.shared("- - -"), 0, "-", "-", "-");
  for (unsigned reg = 1; reg < info.getNumRegs(); ++reg) {
    Numbers units, indices, distances;
    std::vector<std::string> lanes, traits;
    for (MCRegUnitMaskIterator unit(reg, &info); unit.isValid(); ++unit) {
      units.push_back(static_cast<unsigned>((*unit).first));
      lanes.push_back(hex((*unit).second.getAsInteger()));
    }
    for (MCSubRegIndexIterator sub(reg, &info); sub.isValid(); ++sub) {
      indices.push_back(sub.getSubRegIndex());
      distances.push_back(long(sub.getSubReg().id()) - reg);
    }
    const TargetRegisterClass *minimal = nullptr;
    if (any_of(info.regclasses(), [&](auto *regClass) { return regClass->contains(reg); }))
      minimal = info.getMinimalPhysRegClass(reg);
    if (info.isConstantPhysReg(reg))
      traits.push_back("constant");
    if (info.isInAllocatableClass(reg))
      traits.push_back("allocatable");
    if (info.isArtificial(reg))
      traits.push_back("artificial");
    if (info.getDwarfRegNum(reg, true) >= 0)
      traits.push_back("dwarf");
    const TargetRegisterClass *base = info.getPhysRegBaseClass(reg);
    registers.row(shortName(info.getName(reg)), list(units),
                  shapes.shared(list(indices) + " " + list(distances) + " " + list(lanes)), info.getEncodingValue(reg),
                  base ? utostr(base->getID()) : "-", minimal ? utostr(minimal->getID()) : "-", list(traits));
  }
}

void writeUnits(const TargetRegisterInfo &info) {
  Table units("register-units", "root register, weight, pressure sets");
  for (unsigned number = 0; number < info.getNumRegUnits(); ++number) {
    auto unit = static_cast<MCRegUnit>(number);
    units.row(StringRef(info.getName(*MCRegUnitRootIterator(unit, &info))).lower(), info.getRegUnitWeight(unit),
              list(untilNegative(info.getRegUnitPressureSets(unit))));
  }
}

void writeIndices(const TargetRegisterInfo &info) {
  Table indices("subregister-indices", "name, offset in bits, size in bits, lanes");
  indices.row("none", 0, 0, hex(~0ull));
  for (unsigned index = 1; index < info.getNumSubRegIndices(); ++index)
    indices.row(info.getSubRegIndexName(index), info.getSubRegIdxOffset(index), info.getSubRegIdxSize(index),
                hex(info.getSubRegIndexLaneMask(index).getAsInteger()));
}

void writeClasses(const TargetRegisterInfo &info) {
  // For each class and index, the classes that hold that subregister of every member.
  std::map<std::pair<unsigned, unsigned>, Numbers> holders;
  for (auto *holder : info.regclasses())
    for (SuperRegClassIterator super(holder, &info); super.isValid(); ++super)
      for (BitMaskClassIterator whole(super.getMask(), info); whole.isValid(); ++whole)
        holders[{whole.getID(), super.getSubReg()}].push_back(holder->getID());

  Table parts("class-parts", "number, class of the subregisters, every class that holds them");
  Table classes("classes", "name, bits, spill bytes, spill alignment, lanes, target flags, priority, copy cost, weight, "
                           "traits, pressure sets, members, subclasses, class part for each index");
  parts.shared("unsupported -"); // Number 0.
  for (auto *regClass : info.regclasses()) {
    if (regClass->OrderFunc)
      report_fatal_error("a class has an allocation order of its own");
    Numbers subclasses, partNumbers;
    for (BitMaskClassIterator sub(regClass->getSubClassMask(), info); sub.isValid(); ++sub)
      subclasses.push_back(sub.getID());
    for (unsigned index = 0; index < info.getNumSubRegIndices(); ++index) {
      bool supported = index && info.getSubClassWithSubReg(regClass, index) == regClass;
      partNumbers.push_back(supported ? parts.shared(className(info, info.getSubRegisterClass(regClass, index)) + " " +
                                                     list(holders[{regClass->getID(), index}]))
                                      : 0);
    }
    std::vector<std::string> traits;
    for (auto [has, name] : {std::pair{regClass->isAllocatable(), "allocatable"},
                             {regClass->GlobalPriority, "global-priority"},
                             {regClass->HasDisjunctSubRegs, "disjoint-parts"},
                             {regClass->isBaseClass(), "base"}})
      if (has)
        traits.push_back(name);
    auto weight = info.getRegClassWeight(regClass);
    classes.row(info.getRegClassName(regClass), info.getRegSizeInBits(*regClass).getFixedValue(),
                info.getSpillSize(*regClass), info.getSpillSize(*regClass) ? info.getSpillAlign(*regClass).value() : 1,
                hex(regClass->getLaneMask().getAsInteger()), int(regClass->TSFlags), int(regClass->AllocationPriority),
                int(regClass->getCopyCost()), weight.RegWeight, list(traits),
                list(untilNegative(info.getRegClassPressureSets(regClass))),
                list(Numbers(regClass->begin(), regClass->end())), list(subclasses), list(partNumbers));
  }
  Table sets("pressure-sets", "name");
  for (unsigned set = 0; set < info.getNumRegPressureSets(); ++set)
    sets.row(info.getRegPressureSetName(set));
}

void writeMasks(const TargetRegisterInfo &info) {
  Table masks("register-masks", "name, preserved registers");
  for (auto [name, mask] : zip(info.getRegMaskNames(), info.getRegMasks())) {
    Numbers preserved;
    for (unsigned reg = 0; reg < info.getNumRegs(); ++reg)
      if (!MachineOperand::clobbersPhysReg(mask, reg))
        preserved.push_back(reg);
    masks.row(StringRef(name).lower(), list(preserved));
  }
  Table saved("callee-saved", "name, registers in order");
  for (auto [name, cpu, convention] : {std::tuple{"plain", "gfx900", unsigned(CallingConv::C)},
                                       {"plain_gfx90a", "gfx90a", CallingConv::C},
                                       {"graphics", "gfx900", CallingConv::AMDGPU_Gfx},
                                       {"graphics_gfx90a", "gfx90a", CallingConv::AMDGPU_Gfx},
                                       {"chain_preserve", "gfx1100", CallingConv::AMDGPU_CS_ChainPreserve}}) {
    MachineFunction &function = functionFor(cpu, convention);
    Numbers registers;
    for (auto *reg = function.getSubtarget().getRegisterInfo()->getCalleeSavedRegs(&function); *reg; ++reg)
      registers.push_back(*reg);
    saved.row(name, list(registers));
  }
}

} // namespace

void writeRegisters() {
  const TargetRegisterInfo &info = *functionFor("gfx900").getSubtarget().getRegisterInfo();
  writePhysical(info);
  writeUnits(info);
  writeIndices(info);
  writeClasses(info);
  writeMasks(info);
}
