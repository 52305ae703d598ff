#include "textflag.h"

// ROUND does to = (to + scramble(from + key) >> 32) & mask.
#define ROUND(from, to, mask) \
	VPADDQ  Z8, from, Z2; \
	VPMULLQ Z4, Z2, Z2;   \
	VPSRLQ  $32, Z2, Z3;  \
	VPXORQ  Z3, Z2, Z2;   \
	VPMULLQ Z5, Z2, Z2;   \
	VPSRLQ  $32, Z2, Z2;  \
	VPADDQ  Z2, to, to;   \
	VPANDQ  mask, to, to

// func runRoundsAVX512(rounds *[8]uint64, lows, highs *[128]uint64, count int, lowMask, highMask uint64)
TEXT ·runRoundsAVX512(SB), NOSPLIT, $0-48
	MOVQ         rounds+0(FP), BX
	MOVQ         lows+8(FP), SI
	MOVQ         highs+16(FP), DI
	MOVQ         count+24(FP), CX
	VPBROADCASTQ lowMask+32(FP), Z6
	VPBROADCASTQ highMask+40(FP), Z7
	MOVQ         $0x9e3779b97f4a7c15, AX
	VPBROADCASTQ AX, Z4
	MOVQ         $0xd6e8feb86659fd93, AX
	VPBROADCASTQ AX, Z5
	LEAQ         64(BX), DX

	// Two rounds run over all numbers before the next two, so that their multiplications overlap.
pair:
	XORQ AX, AX

vector:
	VMOVDQU64    (SI)(AX*8), Z0
	VMOVDQU64    (DI)(AX*8), Z1
	VPBROADCASTQ (BX), Z8
	ROUND(Z0, Z1, Z7)
	VPBROADCASTQ 8(BX), Z8
	ROUND(Z1, Z0, Z6)
	VMOVDQU64    Z0, (SI)(AX*8)
	VMOVDQU64    Z1, (DI)(AX*8)
	ADDQ         $8, AX
	CMPQ         AX, CX
	JLT          vector

	ADDQ $16, BX
	CMPQ BX, DX
	JNE  pair
	VZEROUPPER
	RET
