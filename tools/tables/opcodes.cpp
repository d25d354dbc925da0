// Opcodes with their operands and properties, the relations between them, and the names that operands can have.
#include "tables.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Intrinsics.h"

// The target's own headers are not installed, so what its libraries export is declared here.
namespace llvm {
namespace AMDGPU {
enum class OpName : uint8_t {};
OpName getOperandIdxName(uint16_t, int16_t);
int getCommuteRev(uint16_t), getCommuteOrig(uint16_t), getVOPe32(uint16_t), getVOPe64(uint16_t);
int getBasicFromSDWAOp(uint16_t), getMFMASrcCVDstAGPROp(uint16_t), getMFMAEarlyClobberOp(uint16_t);
struct ImageOpcode {
  uint16_t opcode, base;
  uint8_t encoding, dataWords, addressWords, addressOperands;
};
struct ImageBase {
  unsigned base;
  bool store, atomic, atomicPair, sampler, gather4;
  uint8_t extraArguments;
  bool gradients, g16, coordinates, lodOrClampOrMip, hasD16, msaa, bvh, a16, noReturn;
};
const ImageOpcode *getMIMGInfo(unsigned);
const ImageBase *getMIMGBaseOpcodeInfo(unsigned);
} // namespace AMDGPU
} // namespace llvm

using namespace llvm;

namespace {

// LLVM 22 exports a number for each operand name, but no spelling. These are in the order of those numbers.
const char *const OperandNames =
    "vdst src0 vdata vaddr srsrc soffset offset cpol vdata_in swz saddr addr data0 gds addr_in data1 waitvdst waitvsrc "
    "attr attrchan offset0 offset1 vdst_in tgt src1 src2 src3 vm compr en src0_modifiers clamp omod op_sel round dst "
    "callee mask fpdiff exec numvgprs fbexec fbcallee src idx val data orig_exec sdst simm16 sdata sbase sdst_in imm "
    "format vaddr0 vaddr1 vaddr2 vaddr3 r128 old dpp_ctrl row_mask bank_mask bound_ctrl src1_modifiers dst_sel "
    "dst_unused src0_sel src1_sel src2_modifiers bitop3 byte_sel scale_sel op_sel_hi neg_lo neg_hi waitexp high cbsz "
    "blgp abid scale_src0 scale_src1 src0_out fi vdst1 - - - - - - - - - - - - rsrc dmask dim a16 tfe unorm lwe da "
    "vaddr4 vaddr5 vaddr6 vaddr7 vaddr8 vaddr9 vaddr10 vaddr11 - - ssamp d16 samp dpp8 vdst_x vdst_y src0_x_modifiers "
    "src0_x vsrc1_x_modifiers vsrc1_x src0_y_modifiers src0_y vsrc1_y_modifiers vsrc1_y vsrc2_y src2_y "
    "vsrc2_y_modifiers vsrc2_x src2_x imm_x vsrc2_x_modifiers";


std::string operand(const TargetSubtargetInfo &target, const MCInstrDesc &desc, unsigned index) {
  static const auto names = to_vector(split(OperandNames, ' '));
  const MCOperandInfo &info = desc.operands()[index];
  auto name = static_cast<size_t>(AMDGPU::getOperandIdxName(desc.Opcode, index));
  const TargetRegisterInfo &registers = *target.getRegisterInfo();
  std::string regClass = "-";
  if (info.isLookupRegClassByHwMode())
    regClass = "@" + itostr(info.RegClass);
  else if (info.RegClass >= 0)
    regClass = StringRef(registers.getRegClassName(registers.getRegClass(info.RegClass))).lower();
  int tie = desc.getOperandConstraint(index, MCOI::TIED_TO);
  bool early = desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0;
  return (name < names.size() ? names[name].str() : "-") + ":" + utostr(info.OperandType) + ":" + regClass +
         (early ? ":early" : tie >= 0 ? ":" + itostr(tie) : "");
}

std::string image(unsigned opcode) {
  const auto *info = AMDGPU::getMIMGInfo(opcode);
  if (!info)
    return "-";
  const auto &base = *AMDGPU::getMIMGBaseOpcodeInfo(info->base);
  unsigned traits = 0;
  for (auto [bit, has] : enumerate(std::array{base.store, base.atomic, base.atomicPair, base.sampler, base.gather4,
                                              base.gradients, base.g16, base.coordinates, base.lodOrClampOrMip,
                                              base.hasD16, base.msaa, base.bvh, base.a16, base.noReturn}))
    traits |= unsigned(has) << bit;
  return join_items(",", utostr(info->encoding), utostr(info->dataWords), utostr(info->addressWords),
                    utostr(base.extraArguments), hex(traits));
}

std::string signature(const TargetSubtargetInfo &target, const MCInstrDesc &desc) {
  auto registers = [&](ArrayRef<MCPhysReg> numbers) {
    std::vector<std::string> names;
    for (MCPhysReg reg : numbers)
      names.push_back(StringRef(target.getRegisterInfo()->getName(reg)).lower());
    return list(names);
  };
  std::vector<std::string> operands;
  for (unsigned index = 0; index < desc.getNumOperands(); ++index)
    operands.push_back(operand(target, desc, index));
  return join_items(" ", utostr(desc.getNumDefs()), utostr(desc.getSchedClass()),
                    hex(desc.getFlags()), hex(desc.TSFlags), registers(desc.implicit_defs()),
                    registers(desc.implicit_uses()), image(desc.Opcode), list(operands));
}

void writeRelations(const TargetInstrInfo &info) {
  Table relations("opcode-relations", "relation, opcodes, what each maps to");
  for (auto [name, related] : {std::pair{"commute_reversed", AMDGPU::getCommuteRev},
                               {"commute_original", AMDGPU::getCommuteOrig},
                               {"short_form", AMDGPU::getVOPe32},
                               {"long_form", AMDGPU::getVOPe64},
                               {"without_sdwa", AMDGPU::getBasicFromSDWAOp},
                               {"mfma_agpr_form", AMDGPU::getMFMASrcCVDstAGPROp},
                               {"mfma_early_clobber", AMDGPU::getMFMAEarlyClobberOp}}) {
    Numbers from, to;
    for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
      if (int other = related(opcode); other >= 0 && unsigned(other) < info.getNumOpcodes()) {
        from.push_back(opcode);
        to.push_back(other);
      }
    relations.row(name, list(from), list(to));
  }
}

void writeOperandWords(const TargetInstrInfo &info, LLVMContext &context) {
  Table words("operand-words", "kind, name, value");
  for (auto [value, name] : info.getSerializableDirectMachineOperandTargetFlags())
    words.row("flag", name, value);
  for (auto [value, name] : info.getSerializableTargetIndices())
    words.row("index", name, value);

  Table intrinsics("intrinsics", "name, traits");
  for (Intrinsic::ID id = 1; id < Intrinsic::num_intrinsics; ++id) {
    StringRef name = Intrinsic::getBaseName(id);
    if (Intrinsic::isTargetIntrinsic(id) && !name.starts_with("llvm.amdgcn.") && !name.starts_with("llvm.r600."))
      continue;
    AttributeSet attributes = Intrinsic::getFnAttributes(context, id);
    std::vector<std::string> traits;
    if (Intrinsic::isOverloaded(id))
      traits.push_back("overloaded");
    if (attributes.hasAttribute(Attribute::Convergent))
      traits.push_back("convergent");
    if (!attributes.getMemoryEffects().doesNotAccessMemory())
      traits.push_back("memory");
    intrinsics.row(name.str(), list(traits));
  }
}

} // namespace

void writeOpcodes() {
  MachineFunction &function = functionFor("gfx900");
  const TargetSubtargetInfo &target = function.getSubtarget();
  const TargetInstrInfo &info = *target.getInstrInfo();
  Table signatures("signatures", "number, defs, scheduling class, properties, GCN flags, implicit defs, "
                                 "implicit uses, image facts, operands as name:type:class[:tie or early]");
  Table opcodes("opcodes", "name, signature");
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
    opcodes.row(info.getName(opcode).str(), signatures.shared(signature(target, info.get(opcode))));
  writeRelations(info);
  writeOperandWords(info, function.getFunction().getContext());
}
