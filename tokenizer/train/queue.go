package train

// A queue is a heap of pairs, best first. An entry's score may be too high, as
// a pair whose count falls is left alone until it comes to the top.
type queue struct {
	entries []entry
	// where has the place in entries of each pair, by number.
	where []uint32
}

type entry struct {
	score float64
	count int64
	key   uint64
	pair  uint32
}

// before breaks ties by the higher count, then by the lower ids, as tokenizers does.
func (a *entry) before(b *entry) bool {
	if a.score != b.score {
		return a.score > b.score
	}
	if a.count != b.count {
		return a.count > b.count
	}
	return a.key < b.key
}

// push takes a pair once at most.
func (q *queue) push(e entry) {
	for int(e.pair) >= len(q.where) {
		q.where = append(q.where, 0)
	}
	q.entries = append(q.entries, e)
	q.up(len(q.entries)-1, e)
}

// raise replaces the entry of a pair that is in the queue, if e is better.
func (q *queue) raise(e entry) {
	if i := int(q.where[e.pair]); e.before(&q.entries[i]) {
		q.up(i, e)
	}
}

func (q *queue) removeTop() {
	last := len(q.entries) - 1
	e := q.entries[last]
	if q.entries = q.entries[:last]; last > 0 {
		q.replaceTop(e)
	}
}

func (q *queue) replaceTop(e entry) {
	i := 0
	for child := 1; child < len(q.entries); child = 2*i + 1 {
		if child+1 < len(q.entries) && q.entries[child+1].before(&q.entries[child]) {
			child++
		}
		if !q.entries[child].before(&e) {
			break
		}
		q.set(i, q.entries[child])
		i = child
	}
	q.set(i, e)
}

func (q *queue) up(i int, e entry) {
	for ; i > 0 && e.before(&q.entries[(i-1)/2]); i = (i - 1) / 2 {
		q.set(i, q.entries[(i-1)/2])
	}
	q.set(i, e)
}

func (q *queue) set(i int, e entry) { q.entries[i], q.where[e.pair] = e, uint32(i) }
