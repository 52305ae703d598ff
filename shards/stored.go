package shards

import "path/filepath"

func openManifest(dir string, m *Manifest) (*Dataset, error) {
	dir, _ = filepath.Abs(dir)
	d := &Dataset{Path: dir, Format: formatName, Version: m.Version, Meaning: m.Meaning, LargestID: m.LargestID, LargestIDKnown: true}
	for _, entry := range m.Splits {
		d.Splits = append(d.Splits, d.newSplit(m, entry))
	}
	return d, checkShards(dir, m)
}
