#include "go_asm.h"
#include "textflag.h"

// GROUP leaves in Y0 the eight values at SI.
#define GROUP \
	VMOVDQU     (SI), X0;                \
	VINSERTI128 $1, (SI)(DX*1), Y0, Y0;  \
	VPSHUFB     Y1, Y0, Y0;              \
	VPSRLVD     Y2, Y0, Y0;              \
	VPAND       Y3, Y0, Y0

DATA lanes<>+0(SB)/8, $0x0706050403020100
GLOBL lanes<>(SB), RODATA|NOPTR, $8

// func unpackAVX2(dst []uint32, src []byte, l *layout, next []byte)
TEXT ·unpackAVX2(SB), NOSPLIT, $0-80
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), CX
	MOVQ         src_base+24(FP), SI
	MOVQ         l+48(FP), AX
	VMOVDQU      layout_bytes(AX), Y1
	VMOVDQU      layout_shifts(AX), Y2
	VPBROADCASTD layout_mask(AX), Y3
	MOVQ         layout_secondHalf(AX), DX
	MOVQ         layout_width(AX), BX
	MOVQ         next_base+56(FP), R8
	SUBQ         SI, R8
	SUBQ         $8, CX
	JLT          rest

group:
	PREFETCHT0 (SI)(R8*1) // the same place in next
	GROUP
	VMOVDQU Y0, (DI)
	ADDQ    BX, SI
	ADDQ    $32, DI
	SUBQ    $8, CX
	JGE     group

rest:
	ADDQ $8, CX
	JEQ  done
	GROUP

	// Only the lanes whose number is below CX are stored.
	VMOVQ        CX, X1
	VPBROADCASTD X1, Y1
	VPMOVZXBD    lanes<>(SB), Y2
	VPCMPGTD     Y2, Y1, Y1
	VPMASKMOVD   Y0, Y1, (DI)

done:
	VZEROUPPER
	RET
