package outbox

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// maxReleases keeps a worker that claims and releases in a loop from flooding the chain.
const maxReleases = 1000

// CheckRelease is the stateless rule of a release.
func CheckRelease(r *record.Release) error { return checkEnding(r.Reason, 0) }

// ApplyRelease takes back a claim under which nothing has been done. The attempt does not count,
// but its time does, so that no worker can get round the ceiling this way.
func ApplyRelease(t table.Tables, step record.Step, r *record.Release) error {
	return Change(t, step, r.Ref, func(it *Item) error {
		released := it.Run
		switch err := it.Held(t, step.At); {
		case err != nil:
			return err
		case r.After != released.ClaimSeq || released.Heartbeats > 0:
			return fault.Errorf(fault.NotActionable, "the run of directive %s has begun, so its claim cannot be taken back", it.ID)
		case it.Releases == maxReleases:
			return fault.Errorf(fault.TooLarge, "directive %s has had %d claims taken back", it.ID, maxReleases)
		}
		listRun(t, it, false)
		if released.Hand != record.Free && it.Queue == "" {
			freeSlot(t, it)
		}
		it.Run, _ = it.Attempt(t, released.Attempt-1)
		t.Delete(pastRuns.Key().Int(it.Seq).Int(it.Run.Attempt))
		spell := released.Used(step.At) - released.UsedBefore
		it.Run.UsedBefore, it.Run.Lease.Used = it.Run.UsedBefore+spell, it.Run.Lease.Used+spell
		it.SpentBefore -= it.Run.Spent
		it.Releases++
		it.putBack(t, false)
		return nil
	})
}
