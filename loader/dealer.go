package loader

import "context"

// A dealer turns steps into picks. It collects positions, so that many are shuffled at once.
type dealer struct {
	order     *Order
	picks     *picks
	epoch     epoch
	positions []int64
}

func (d *dealer) deal(ctx context.Context, steps []step) error {
	o := d.order
	if o.Schedule.NoDuplicates {
		return d.dealDistinct(ctx, steps)
	}
	for _, s := range steps {
		for position, end := s.first.Position, s.first.Position+s.units; position < end; {
			number, first := s.first.Epoch, position%o.rowsIn(s.first.Epoch)
			if o.Schedule.Epochs == nil {
				at := o.settle(Cursor{number, position})
				number, first = at.Epoch, at.Position
			}
			if len(d.positions) == 0 || number != d.epoch.number {
				if err := d.flush(); err != nil {
					return err
				}
				d.epoch = o.epoch(number)
			}
			n, err := d.collect(first, min(end-position, o.rowsIn(number)-first))
			if err != nil {
				return err
			}
			position += n
		}
	}
	return d.flush()
}

// countLastRows counts the rows from a cursor to its epoch's end, if they do not fill a step.
func (d *dealer) countLastRows(at Cursor) (int64, error) {
	o := d.order
	left := o.rowsIn(at.Epoch) - at.Position
	if o.Schedule.Epochs == nil || left >= o.StepPositions() {
		return 0, nil
	}
	if o.Schedule.MaxTokens == nil {
		return left, nil
	}
	// Each position is a whole batch, of a size of its own.
	var rows int64
	p := picks{reader: d.picks.reader}
	for position := at.Position; position < at.Position+left; position++ {
		p.reset(p.reader, false)
		if err := p.add(o.pickerOf(at.Epoch), []int64{position}, o.epoch(at.Epoch)); err != nil {
			return 0, err
		}
		rows += int64(p.items())
	}
	return rows, nil
}

// collect adds up to count positions from first on, and returns how many.
func (d *dealer) collect(first, count int64) (int64, error) {
	if !d.order.Schedule.GroupByLength {
		for i := range count {
			d.positions = append(d.positions, first+i)
		}
		return count, nil
	}
	g, err := d.order.sortedGroup(d.picks.reader, d.epoch, first)
	if err != nil {
		return 0, err
	}
	sorted := g.positions[first-g.first:]
	count = min(count, int64(len(sorted)))
	d.positions = append(d.positions, sorted[:count]...)
	return count, nil
}

func (d *dealer) flush() error {
	positions := d.positions
	if d.positions = positions[:0]; len(positions) == 0 {
		return nil
	}
	return d.picks.add(d.order.pickerOf(d.epoch.number), positions, d.epoch)
}
