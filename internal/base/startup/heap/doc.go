// Package heap puts the start of the heap on one huge page, where Linux has them. A short command
// then takes one page fault for it instead of three hundred, which were a tenth of its time.
//
// Most of that heap is filled by the libraries' own init functions, so this package must be
// initialised before them. It is, as long as it imports only what they all wait for: syscall.
package heap
