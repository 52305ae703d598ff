package loader

import (
	"slices"
	"sync"
)

// keptRecent covers what a run is reading, what it reads next, and what fills its last step.
const keptRecent = 3

// recent keeps the last few values that were costly to make. The zero value is ready, and is safe
// for concurrent use.
type recent[K comparable, V any] struct {
	making sync.Mutex // so that ranks that come together make a value once
	mu     sync.Mutex
	keys   []K // the latest used is last
	values []V
}

func (r *recent[K, V]) get(key K, create func() (V, error)) (V, error) {
	if value, ok := r.find(key); ok {
		return value, nil
	}
	r.making.Lock()
	defer r.making.Unlock()
	if value, ok := r.find(key); ok {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return value, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.keys) == keptRecent {
		r.remove(0)
	}
	r.keys, r.values = append(r.keys, key), append(r.values, value)
	return value, nil
}

func (r *recent[K, V]) find(key K) (value V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.Index(r.keys, key)
	if at < 0 {
		return value, false
	}
	value = r.values[at]
	r.remove(at)
	r.keys, r.values = append(r.keys, key), append(r.values, value)
	return value, true
}

func (r *recent[K, V]) remove(at int) {
	r.keys, r.values = slices.Delete(r.keys, at, at+1), slices.Delete(r.values, at, at+1)
}
