package record

// MaxDropReason is short because every row that shows a dropped file repeats the reason.
const MaxDropReason = 256

// Drop says that the operator gave up an evidence file. The records that name it stand.
type Drop struct {
	File
	Lost   bool   `json:"lost,omitzero"` // it was missing or changed already
	Reason string `json:"reason"`
}

// Restore says that a dropped file was handed in again, and is kept once more.
type Restore struct {
	File
}

func (Drop) Kind() string    { return "evidence.drop" }
func (Restore) Kind() string { return "evidence.restore" }

func (r *Restore) Files() []File { return []File{r.File} }

// Dropped is a drop as readers are told of it.
type Dropped struct {
	File
	Lost   bool   `json:"lost,omitzero"`
	Reason string `json:"reason"`
	Seq    int64  `json:"seq"` // of its record
	AtMS   int64  `json:"at_ms"`
}

// At returns the drop with the place and the time of its record.
func (d *Drop) At(seq, atMS int64) Dropped { return Dropped{d.File, d.Lost, d.Reason, seq, atMS} }
