package outbox

import (
	"iter"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

const lanes table.Name = "ol" // lane → slots

// A Slot is a place in a lane. A queue holds it, or else the run of the directive at Seq.
type Slot struct {
	Tenant string
	Queue  string
	Seq    int64
}

type slots []Slot

func (s *slots) Code(c *table.Codec) {
	table.List(c, s, func(slot *Slot) {
		table.Texts(c, &slot.Tenant, &slot.Queue)
		c.Ints(&slot.Seq)
	})
}

func (it *Item) slot() Slot {
	if it.Queue != "" {
		return Slot{Tenant: it.Tenant, Queue: it.Queue}
	}
	return Slot{Seq: it.Seq}
}

// held reports whether the slot's run is live, or its queue neither drained nor stopped.
func (s Slot) held(t table.Tables, now int64) bool {
	if s.Queue == "" {
		return Load(t, s.Seq, now).Status == record.StatusClaimed
	}
	q := LoadQueue(t, s.Tenant, s.Queue)
	head, ok := q.Head(t, s.Tenant, now)
	return ok && head.Status.Active()
}

// heldByClock is like [Slot.held], but ignores [Item.everExpired]. Released versions let a queue go on
// in its slot after a step back of the clock had revived its head. Their chains must still verify, so
// such a slot is freed only when a claim needs it.
func (s Slot) heldByClock(t table.Tables, now int64) bool {
	if s.Queue == "" {
		return s.held(t, now)
	}
	q := LoadQueue(t, s.Tenant, s.Queue)
	return q.Done < q.Steps && stored(t, q.Step(t, s.Tenant, q.Done)).at(t, now).Status.Active()
}

// Slots returns the slots of a lane that are taken at now.
func Slots(t table.Tables, lane directive.Lane, now int64) []Slot {
	return slices.DeleteFunc(loadSlots(t, lane), func(s Slot) bool { return !s.held(t, now) })
}

// Taken reports whether the slot is among a lane's [Slots]. It does not load the other slots' items.
func (s Slot) Taken(t table.Tables, lane directive.Lane, now int64) bool {
	return slices.Contains(loadSlots(t, lane), s) && s.held(t, now)
}

// loadSlots returns a lane's slots as the last record left them. Time may have freed some.
func loadSlots(t table.Tables, lane directive.Lane) (taken slots) {
	table.Load(t, lanes.Key().Text(string(lane)), &taken)
	return taken
}

// slotHeads yields the head of each queue that holds one of the slots.
func slotHeads(t table.Tables, taken []Slot, now int64) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, slot := range taken {
			if slot.Queue == "" {
				continue
			}
			q := LoadQueue(t, slot.Tenant, slot.Queue)
			if head, _ := q.Head(t, slot.Tenant, now); !yield(head) {
				return
			}
		}
	}
}

// Running yields each directive that a pool hand is running in a lane.
func Running(t table.Tables, lane directive.Lane, now int64) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, slot := range Slots(t, lane, now) {
			seq := slot.Seq
			if slot.Queue != "" {
				q := LoadQueue(t, slot.Tenant, slot.Queue)
				seq = q.Step(t, slot.Tenant, q.Done)
			}
			if it := Load(t, seq, now); it.Status == record.StatusClaimed && !yield(it) {
				return
			}
		}
	}
}

func takeSlot(t table.Tables, it *Item, now int64) error {
	taken := slices.DeleteFunc(loadSlots(t, it.Lane), func(s Slot) bool { return !s.heldByClock(t, now) })
	if !slices.Contains(taken, it.slot()) {
		limit := settings.Slots(t, it.Lane)
		if len(taken) >= limit {
			taken = Slots(t, it.Lane, now)
		}
		if len(taken) >= limit {
			return fault.Errorf(fault.NothingToClaim, "all %d slots of the lane %s are taken", limit, it.Lane)
		}
		taken = append(taken, it.slot())
	}
	table.Save(t, lanes.Key().Text(string(it.Lane)), &taken)
	return nil
}

// afterChange moves the item's queue on, and frees a slot that is no longer held.
func afterChange(t table.Tables, it *Item, before record.Status, now int64) {
	if it.Behind || it.Queue == "" && (it.Run.Attempt == 0 || it.Run.Hand == record.Free) {
		return
	}
	if it.Queue != "" && it.Status.Final() {
		advanceQueue(t, it.Tenant, it.Queue, it.Last, now)
	}
	// A queue whose head had expired has lost its slot, even if this record revives the head.
	if !it.slot().heldByClock(t, now) || before == record.StatusExpired {
		freeSlot(t, it)
	}
}

func freeSlot(t table.Tables, it *Item) {
	taken := slices.DeleteFunc(loadSlots(t, it.Lane), func(s Slot) bool { return s == it.slot() })
	table.Save(t, lanes.Key().Text(string(it.Lane)), &taken)
}

const (
	queues table.Name = "oq" // tenant, name → Queue
	steps  table.Name = "os" // tenant, name, number → seq
)

// A Queue is directives that run one at a time, in the order of the chain.
type Queue struct {
	Name  string
	Lane  directive.Lane
	Steps int64 // how many it has ever had
	Done  int64 // how many from the start are final; the next one is its head
}

// Code implements [table.Value].
func (q *Queue) Code(c *table.Codec) {
	table.Texts(c, &q.Name, (*string)(&q.Lane))
	c.Ints(&q.Steps, &q.Done)
}

// LoadQueue returns a tenant's queue, which has no steps if it was never used.
func LoadQueue(t table.Tables, tenant, name string) Queue {
	q := Queue{Name: name}
	table.Load(t, queues.Key().Text(tenant).Text(name), &q)
	return q
}

// Step returns the seq of the queue's nth step, from 0, or 0 if it has none such.
func (q *Queue) Step(t table.Tables, tenant string, n int64) int64 {
	return table.LoadInt(t, steps.Key().Text(tenant).Text(q.Name).Int(n))
}

// Head returns the first step that is not final, as it stands at now.
func (q *Queue) Head(t table.Tables, tenant string, now int64) (Item, bool) {
	if q.Done == q.Steps {
		return Item{}, false
	}
	return Load(t, q.Step(t, tenant, q.Done), now), true
}

func (q *Queue) save(t table.Tables, tenant string) {
	table.Save(t, queues.Key().Text(tenant).Text(q.Name), q)
}

func joinQueue(t table.Tables, it *Item) error {
	q := LoadQueue(t, it.Tenant, it.Queue)
	it.Behind = q.Done < q.Steps
	// Steps in two lanes could leave two queues each holding the slot that the other waits for.
	if it.Behind && q.Lane != it.Lane {
		return fault.Errorf(fault.Conflict, "the queue %q has unfinished steps in the lane %s", q.Name, q.Lane)
	}
	table.SaveInt(t, steps.Key().Text(it.Tenant).Text(q.Name).Int(q.Steps), it.Seq)
	q.Lane, q.Steps = it.Lane, q.Steps+1
	it.Step = q.Steps
	q.save(t, it.Tenant)
	return nil
}

// advanceQueue moves a queue past the steps that are final, and lets its new head be claimed.
func advanceQueue(t table.Tables, tenant, name string, cause, now int64) {
	q := LoadQueue(t, tenant, name)
	for ; q.Done < q.Steps; q.Done++ {
		if head := stored(t, q.Step(t, tenant, q.Done)); !head.Status.Final() {
			head.Behind = false
			saveAfter(t, head, cause, now)
			break
		}
	}
	q.save(t, tenant)
}
