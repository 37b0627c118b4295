#include "core/isa.hpp"

namespace sim {
namespace {

struct Row {
    u8 number;
    Opcode opcode;
};

constexpr u8 kAccumulates = Opcode::kNeedsBoth | Opcode::kReadsDst | Opcode::kWritesDst;
constexpr u8 kAdds = Opcode::kNeedsBoth | Opcode::kMayReadDst | Opcode::kWritesDst;

constexpr std::array kBlackhole{
    Row{0x01, {"MOP", Unit::kNone}},
    Row{0x02, {"NOP", Unit::kNone}},
    Row{0x03, {"MOP_CFG", Unit::kNone}},
    Row{0x04, {"REPLAY", Unit::kNone}},
    Row{0x05, {"RESOURCEDECL", Unit::kNone}},
    Row{0x08, {"MOVD2A", Unit::kMatrix, 2, 1, Opcode::kReadsDst}},
    Row{0x09, {"MOVDBGA2D", Unit::kMatrix, 4, 1, Opcode::kWritesDst}},
    Row{0x0A, {"MOVD2B", Unit::kMatrix, 2, 1, Opcode::kReadsDst}},
    Row{0x0B, {"MOVB2A", Unit::kMatrix, 4, 1, Opcode::kNeedsB}},
    Row{0x0C, {"MOVDBGB2D", Unit::kMatrix, 4, 1, Opcode::kWritesDst}},
    Row{0x10, {"ZEROACC", Unit::kMatrix}},
    Row{0x11, {"ZEROSRC", Unit::kMatrix}},
    Row{0x12, {"MOVA2D", Unit::kMatrix, 4, 1, Opcode::kNeedsA | Opcode::kWritesDst}},
    Row{0x13, {"MOVB2D", Unit::kMatrix, 4, 1, Opcode::kNeedsB | Opcode::kWritesDst}},
    Row{0x14, {"TRNSPSRCA", Unit::kMatrix}},
    Row{0x15, {"RAREB", Unit::kMatrix}},
    Row{0x16, {"TRNSPSRCB", Unit::kMatrix, 1, 1, Opcode::kNeedsB}},
    Row{0x17, {"SHIFTXA", Unit::kMatrix, 1, 1, Opcode::kNeedsA}},
    Row{0x18, {"SHIFTXB", Unit::kMatrix, 2, 2, Opcode::kNeedsB}},
    Row{0x1A, {"SETASHRMH0", Unit::kMatrix}},
    Row{0x1B, {"SETASHRMH1", Unit::kMatrix}},
    Row{0x1C, {"SETASHRMV", Unit::kMatrix}},
    Row{0x1D, {"SETPKEDGOF", Unit::kMatrix}},
    Row{0x1E, {"SETASHRMH", Unit::kMatrix}},
    Row{0x21, {"CLREXPHIST", Unit::kMatrix}},
    Row{0x22, {"CONV3S1", Unit::kMatrix}},
    Row{0x23, {"CONV3S2", Unit::kMatrix}},
    Row{0x24, {"MPOOL3S1", Unit::kMatrix}},
    Row{0x25, {"APOOL3S1", Unit::kMatrix}},
    Row{0x26, {"MVMUL", Unit::kMatrix, 5, 1, kAccumulates}},
    Row{0x27, {"ELWMUL", Unit::kMatrix, 5, 1, kAccumulates}},
    Row{0x28, {"ELWADD", Unit::kMatrix, 5, 1, kAdds}},
    Row{0x29, {"DOTPV", Unit::kMatrix, 5, 1, kAccumulates}},
    Row{0x30, {"ELWSUB", Unit::kMatrix, 5, 1, kAdds}},
    Row{0x31, {"MPOOL3S2", Unit::kMatrix}},
    Row{0x32, {"APOOL3S2", Unit::kMatrix}},
    Row{0x33, {"GMPOOL", Unit::kMatrix, 5, 1, kAccumulates}},
    Row{0x34, {"GAPOOL", Unit::kMatrix, 5, 1, kAccumulates}},
    Row{0x35, {"GATESRCRST", Unit::kMatrix, 1, 1, Opcode::kIsUpkeep}},
    Row{0x36, {"CLEARDVALID", Unit::kMatrix, 1, 1, Opcode::kIsUpkeep}},
    Row{0x37, {"SETRWC", Unit::kMatrix, 1, 1, Opcode::kIsUpkeep}},
    Row{0x38, {"INCRWC", Unit::kMatrix, 1, 1, Opcode::kIsUpkeep}},
    Row{0x39, {"SETIBRWC", Unit::kMatrix}},
    Row{0x3A, {"MFCONV3S1", Unit::kMatrix}},
    Row{0x40, {"XMOV", Unit::kMover}},
    Row{0x41, {"PACR", Unit::kPacker}},
    Row{0x42, {"UNPACR", Unit::kUnpacker, 2, 2}},
    Row{0x43, {"UNPACR_NOP", Unit::kUnpacker}},
    Row{0x44, {"RSTDMA", Unit::kScalar}},
    Row{0x45, {"SETDMAREG", Unit::kScalar}},
    Row{0x46, {"FLUSHDMA", Unit::kScalar, 2, 2}},
    Row{0x48, {"REG2FLOP", Unit::kScalar, 2, 2}},
    Row{0x49, {"LOADIND", Unit::kScalar, 3, 3}},
    Row{0x4A, {"PACR_SETREG", Unit::kPacker}},
    Row{0x4B, {"TBUFCMD", Unit::kPacker}},
    Row{0x50, {"SETADC", Unit::kCounters}},
    Row{0x51, {"SETADCXY", Unit::kCounters}},
    Row{0x52, {"INCADCXY", Unit::kCounters}},
    Row{0x53, {"ADDRCRXY", Unit::kCounters}},
    Row{0x54, {"SETADCZW", Unit::kCounters}},
    Row{0x55, {"INCADCZW", Unit::kCounters}},
    Row{0x56, {"ADDRCRZW", Unit::kCounters}},
    Row{0x57, {"SETDVALID", Unit::kCounters}},
    Row{0x58, {"ADDDMAREG", Unit::kScalar, 3, 3}},
    Row{0x59, {"SUBDMAREG", Unit::kScalar, 3, 3}},
    Row{0x5A, {"MULDMAREG", Unit::kScalar, 3, 3}},
    Row{0x5B, {"BITWOPDMAREG", Unit::kScalar, 3, 3}},
    Row{0x5C, {"SHIFTDMAREG", Unit::kScalar, 3, 3}},
    Row{0x5D, {"CMPDMAREG", Unit::kScalar, 3, 3}},
    Row{0x5E, {"SETADCXX", Unit::kCounters}},
    Row{0x60, {"DMANOP", Unit::kCounters}},
    Row{0x61, {"ATINCGET", Unit::kScalar, 3, 3}},
    Row{0x62, {"ATINCGETPTR", Unit::kScalar, 15, 15}},
    Row{0x63, {"ATSWAP", Unit::kScalar, 3, 3}},
    Row{0x64, {"ATCAS", Unit::kScalar, 15, 15}},
    Row{0x66, {"STOREIND", Unit::kScalar, 3, 3}},
    Row{0x67, {"STOREREG", Unit::kScalar, 3, 3}},
    Row{0x68, {"LOADREG", Unit::kScalar, 3, 3}},
    Row{0x70, {"SFPLOAD", Unit::kVector}},
    Row{0x71, {"SFPLOADI", Unit::kVector}},
    Row{0x72, {"SFPSTORE", Unit::kVector}},
    Row{0x73, {"SFPLUT", Unit::kVector, 2}},
    Row{0x74, {"SFPMULI", Unit::kVector, 2}},
    Row{0x75, {"SFPADDI", Unit::kVector, 2}},
    Row{0x76, {"SFPDIVP2", Unit::kVector}},
    Row{0x77, {"SFPEXEXP", Unit::kVector}},
    Row{0x78, {"SFPEXMAN", Unit::kVector}},
    Row{0x79, {"SFPIADD", Unit::kVector}},
    Row{0x7A, {"SFPSHFT", Unit::kVector}},
    Row{0x7B, {"SFPSETCC", Unit::kVector}},
    Row{0x7C, {"SFPMOV", Unit::kVector}},
    Row{0x7D, {"SFPABS", Unit::kVector}},
    Row{0x7E, {"SFPAND", Unit::kVector}},
    Row{0x7F, {"SFPOR", Unit::kVector}},
    Row{0x80, {"SFPNOT", Unit::kVector}},
    Row{0x81, {"SFPLZ", Unit::kVector}},
    Row{0x82, {"SFPSETEXP", Unit::kVector}},
    Row{0x83, {"SFPSETMAN", Unit::kVector}},
    Row{0x84, {"SFPMAD", Unit::kVector, 2}},
    Row{0x85, {"SFPADD", Unit::kVector, 2}},
    Row{0x86, {"SFPMUL", Unit::kVector, 2}},
    Row{0x87, {"SFPPUSHC", Unit::kVector}},
    Row{0x88, {"SFPPOPC", Unit::kVector}},
    Row{0x89, {"SFPSETSGN", Unit::kVector}},
    Row{0x8A, {"SFPENCC", Unit::kVector}},
    Row{0x8B, {"SFPCOMPC", Unit::kVector}},
    Row{0x8C, {"SFPTRANSP", Unit::kVector}},
    Row{0x8D, {"SFPXOR", Unit::kVector}},
    Row{0x8E, {"SFPSTOCHRND", Unit::kVector}},
    Row{0x8F, {"SFPNOP", Unit::kVector, 1, 1, Opcode::kIsUpkeep}},
    Row{0x90, {"SFPCAST", Unit::kVector}},
    Row{0x91, {"SFPCONFIG", Unit::kVector, 2}},
    Row{0x92, {"SFPSWAP", Unit::kVector, 2}},
    Row{0x93, {"SFPLOADMACRO", Unit::kVector}},
    Row{0x94, {"SFPSHFT2", Unit::kVector, 2}},
    Row{0x95, {"SFPLUTFP32", Unit::kVector, 2}},
    Row{0x96, {"SFPLE", Unit::kVector}},
    Row{0x97, {"SFPGT", Unit::kVector}},
    Row{0x98, {"SFPMUL24", Unit::kVector, 2}},
    Row{0x99, {"SFPARECIP", Unit::kVector}},
    Row{0xA0, {"ATGETM", Unit::kSync}},
    Row{0xA1, {"ATRELM", Unit::kSync}},
    Row{0xA2, {"STALLWAIT", Unit::kSync}},
    Row{0xA3, {"SEMINIT", Unit::kSync}},
    Row{0xA4, {"SEMPOST", Unit::kSync}},
    Row{0xA5, {"SEMGET", Unit::kSync}},
    Row{0xA6, {"SEMWAIT", Unit::kSync}},
    Row{0xA7, {"STREAMWAIT", Unit::kSync}},
    Row{0xB0, {"WRCFG", Unit::kConfig, 2}},
    Row{0xB1, {"RDCFG", Unit::kConfig, 2}},
    Row{0xB2, {"SETC16", Unit::kConfig}},
    Row{0xB3, {"RMWCIB0", Unit::kConfig}},
    Row{0xB4, {"RMWCIB1", Unit::kConfig}},
    Row{0xB5, {"RMWCIB2", Unit::kConfig}},
    Row{0xB6, {"RMWCIB3", Unit::kConfig}},
    Row{0xB7, {"STREAMWRCFG", Unit::kConfig, 5}},
    Row{0xB8, {"CFGSHIFTMASK", Unit::kConfig, 2, 2}},
};

// Where Wormhole differs. First come the instructions that it lacks.
constexpr std::array kWormhole{
    Row{0x05, {}},
    Row{0x0C, {}},
    Row{0x96, {}},
    Row{0x97, {}},
    Row{0x98, {}},
    Row{0x99, {}},
    Row{0xA7, {}},
    Row{0xB7, {}},
    Row{0xB8, {}},
    Row{0x08, {"MOVD2A", Unit::kMatrix, 2, 1, Opcode::kReadsDst, 1}},
    Row{0x0A, {"MOVD2B", Unit::kMatrix, 3, 1, Opcode::kReadsDst, 3}},
    Row{0x58, {"ADDDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x59, {"SUBDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x5A, {"MULDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x5B, {"BITWOPDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x5C, {"SHIFTDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x5D, {"CMPDMAREG", Unit::kScalar, 3, 3, Opcode::kReadsTwoGprs}},
    Row{0x60, {"DMANOP", Unit::kScalar}},
    Row{0xB1, {"RDCFG", Unit::kConfig, 2, 1, Opcode::kHoldsThread}},
};

// STALLWAIT.md, by Unit. A wait is itself held by any other, which it would otherwise replace.
constexpr std::array<u16, 10> kBlockedBy{0, 0x40, 0x100, 0x09, 0x05, 0x21, 0x01, 0x80, 0x11, 0x02};
constexpr u16 kAnyBlock = 0x1FF;
constexpr u8 kDmaNop = 0x60;

constexpr Opcodes with_rows(Opcodes table, const auto& rows) {
    for (const Row& row : rows) {
        table[row.number] = row.opcode;
        table[row.number].blocked_by = kBlockedBy[u8(row.opcode.unit)];
    }
    table[kStallWait].blocked_by = table[kSemaphoreWait].blocked_by = kAnyBlock;
    table[kDmaNop].blocked_by = kBlockedBy[u8(Unit::kScalar)];
    return table;
}

constexpr Opcodes kBlackholeOpcodes = with_rows({}, kBlackhole);
constexpr Opcodes kWormholeOpcodes = with_rows(kBlackholeOpcodes, kWormhole);

}  // namespace

const Opcodes& opcodes_of(Arch arch) {
    return arch == Arch::kWormhole ? kWormholeOpcodes : kBlackholeOpcodes;
}

}  // namespace sim
