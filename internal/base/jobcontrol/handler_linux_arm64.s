#include "go_asm.h"
#include "textflag.h"

#define SYS_getpid 172
#define SYS_kill 129

// The kernel calls this as a C function, with the signal's number. It notes that in lastSignal, or
// sends the signal again if the hold is over.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·lastSignal(SB), R1

note:
	LDAXRW (R1), R2
	CMPW $const_tooLate, R2
	BEQ resend
	STLXRW R0, (R1), R3
	CBNZW R3, note
	RET

resend:
	MOVD R0, R1
	MOVD $SYS_getpid, R8
	SVC
	MOVD $SYS_kill, R8
	SVC
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
