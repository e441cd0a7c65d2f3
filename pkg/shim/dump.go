package shim

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/dispatcher"
)

const dumpTimeout = 10 * time.Second

// dump returns the shim's part of core's state dump.
func (l *leader) dump() (string, error) {
	ctx, cancel := context.WithTimeout(l.ctx, dumpTimeout)
	defer cancel()
	view, err := dispatcher.Query(ctx, l.loop, l.cycle.Cache().View)
	if err != nil {
		return "", err
	}
	var dump struct {
		Cache struct {
			cache.View
			PriorityClasses map[string]int32 `json:"priorityClasses"`
		} `json:"cache"`
	}
	dump.Cache.View, dump.Cache.PriorityClasses = view, map[string]int32{}
	classes, err := l.host.Informers().Scheduling().V1().PriorityClasses().Lister().List(labels.Everything())
	if err != nil {
		return "", err
	}
	for _, class := range classes {
		dump.Cache.PriorityClasses[class.Name] = class.Value
	}
	text, err := json.Marshal(dump)
	return string(text), err
}
