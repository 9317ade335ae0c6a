#include "textflag.h"

// The kernel calls this as a C function, with the signal's number.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL DI, ·lastSignal(SB)
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
