#include "go_asm.h"
#include "textflag.h"

#define SYS_getpid 39
#define SYS_kill 62

// The kernel calls this as a C function, with the signal's number. It notes that in lastSignal, or
// sends the signal again if the hold is over.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
note:
	MOVL ·lastSignal(SB), AX
	CMPL AX, $const_tooLate
	JEQ resend
	LOCK
	CMPXCHGL DI, ·lastSignal(SB)
	JNE note
	RET

resend:
	MOVL DI, SI
	MOVL $SYS_getpid, AX
	SYSCALL
	MOVL AX, DI
	MOVL $SYS_kill, AX
	SYSCALL
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
