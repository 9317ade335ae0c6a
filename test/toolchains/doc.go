// Package toolchains runs real compilers and test runners as hands, with no flag but --workspace.
package toolchains
