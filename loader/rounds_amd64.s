#include "textflag.h"

// to = (to + scramble(from + key)>>32) & mask
#define ROUND(from, to, key, mask) \
	VPADDQ.BCST key(DX), from, Z2; \
	VPMULLQ     Z4, Z2, Z2;        \
	VPSRLQ      $32, Z2, Z3;       \
	VPXORQ      Z3, Z2, Z2;        \
	VPMULLQ     Z5, Z2, Z2;        \
	VPSRLQ      $32, Z2, Z2;       \
	VPADDQ      Z2, to, to;        \
	VPANDQ      mask, to, to

TEXT ·vectorRounds(SB), NOSPLIT, $0-48
	MOVQ         lows+0(FP), SI
	MOVQ         highs+8(FP), DI
	MOVQ         count+16(FP), CX
	MOVQ         rounds+24(FP), DX
	MOVQ         lowMask+32(FP), AX
	VPBROADCASTQ AX, Z6
	MOVQ         highMask+40(FP), AX
	VPBROADCASTQ AX, Z7
	MOVQ         $0x9e3779b97f4a7c15, AX
	VPBROADCASTQ AX, Z4
	MOVQ         $0xd6e8feb86659fd93, AX
	VPBROADCASTQ AX, Z5
	LEAQ         64(DX), R8

	// As in the plain code, two rounds run over all numbers before the next two begin.
pair:
	XORQ AX, AX

numbers:
	VMOVDQU64 (SI)(AX*8), Z0
	VMOVDQU64 (DI)(AX*8), Z1
	ROUND(Z0, Z1, 0, Z7)
	ROUND(Z1, Z0, 8, Z6)
	VMOVDQU64 Z0, (SI)(AX*8)
	VMOVDQU64 Z1, (DI)(AX*8)
	ADDQ      $8, AX
	CMPQ      AX, CX
	JLT       numbers
	ADDQ      $16, DX
	CMPQ      DX, R8
	JCS       pair
	VZEROUPPER
	RET
