package config

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	v1 "k8s.io/api/core/v1"
)

const (
	gzipSuffix = ".gz"
	// maxBytes bounds a whole configuration once unpacked, and a file to validate.
	maxBytes = 16 << 20
)

var errTooLarge = fmt.Errorf("is past the limit of %d MiB for a configuration", maxBytes>>20)

// merge returns the text of each key. A later ConfigMap wins, and within one,
// binaryData does. Only the winners are unpacked.
func merge(r *report, configMaps ...*v1.ConfigMap) map[string]string {
	type source struct {
		key    string
		data   []byte
		packed bool
	}
	sources := map[string]source{}
	for _, cm := range configMaps {
		if cm == nil {
			continue
		}
		for key, text := range cm.Data {
			sources[key] = source{key: key, data: []byte(text)}
		}
		for _, key := range slices.Sorted(maps.Keys(cm.BinaryData)) {
			name, packed := unpackedName(key)
			sources[name] = source{key, cm.BinaryData[key], packed}
		}
	}

	merged, room := map[string]string{}, maxBytes
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		s := sources[name]
		data, err := unpack(s.data, s.packed, room)
		// What was read counts even if it is of no use, or many bad keys
		// could each take the whole allowance.
		room = max(room-len(data), 0)
		if err != nil {
			r.refuse(place{key: s.key}, "%v", err)
			continue
		}
		merged[name] = toText(data)
	}
	return merged
}

// Source returns the name of the ConfigMap that gives a key which is set its value.
func Source(key string, overrides *v1.ConfigMap) string {
	if overrides == nil {
		return DefaultsName
	}
	_, found := overrides.Data[key]
	for written := range overrides.BinaryData {
		name, _ := unpackedName(written)
		found = found || name == key
	}
	if found {
		return OverridesName
	}
	return DefaultsName
}

// unpackedName returns the key that a binaryData key stands for.
func unpackedName(key string) (name string, packed bool) {
	if cut := len(key) - len(gzipSuffix); cut > 0 && strings.EqualFold(key[cut:], gzipSuffix) {
		return key[:cut], true
	}
	return key, false
}

func unpack(data []byte, packed bool, limit int) ([]byte, error) {
	if !packed {
		return readAtMost(bytes.NewReader(data), limit)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("is not gzip data: %w", err)
	}
	return readAtMost(unpacked, limit)
}

// readAtMost returns what it has read even with an error.
func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return data, fmt.Errorf("cannot be read: %w", err)
	case len(data) > limit:
		return data, errTooLarge
	}
	return data, nil
}

// toText returns data as UTF-8 with Unix line ends and no byte-order mark.
func toText(data []byte) string {
	// These decoders replace what they cannot read, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
}
