// Package durability tests that nothing acknowledged is lost, and nothing lost goes unnoticed:
// under races, kills, failing disks, torn writes, and damage to the index or the chain.
package durability
