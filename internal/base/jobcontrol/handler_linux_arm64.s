#include "textflag.h"

// The kernel calls this as a C function, with the signal's number.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·lastSignal(SB), R1
	STLRW R0, (R1)
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
