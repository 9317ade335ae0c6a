// Package hands tests pool hands and free hands through the real binary, with real processes.
// Run by root, it runs everything once more as an ordinary user.
package hands
