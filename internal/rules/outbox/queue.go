package outbox

import (
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/table"
)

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
	q.save(t, it.Tenant)
	return nil
}

// advanceQueue moves a queue past the steps that are final, and lets its new head be claimed.
func advanceQueue(t table.Tables, tenant, name string, now int64) {
	q := LoadQueue(t, tenant, name)
	for ; q.Done < q.Steps; q.Done++ {
		if head := stored(t, q.Step(t, tenant, q.Done)); !head.Status.Final() {
			head.Behind = false
			save(t, head, now)
			break
		}
	}
	q.save(t, tenant)
}
