// Package proof makes and checks what a stranger can hold a log to: checkpoints and receipts.
//
// Both rest on the RFC 6962 Merkle tree whose leaves are the chain's lines, each without its LF.
package proof
