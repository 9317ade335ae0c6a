package chain

import "fmt"

// An Error says that a chain does not verify, and where. Failures of the machine are never one.
type Error struct {
	Line int64 // the first bad line, from 1; 0 if the fault is in no one line
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func faultf(line int64, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}
