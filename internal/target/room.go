package target

import (
	"encoding/base64"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxBundles bounds all of one target's bundles together, as each write sends them to
	// etcd and to every watcher.
	maxBundles = 512 << 10
	// maxObject is etcd's default limit of 1.5 MiB on a request, less a margin.
	maxObject = 1400 << 10
	// maxConfigMap is the API server's limit on a ConfigMap's data.
	maxConfigMap = 1 << 20
)

// roomIn shares what the rest of obj leaves free between t's entries.
func roomIn(obj client.Object, t Target) int {
	free, encoded := freeIn(obj), base64.StdEncoding.EncodedLen
	if t.Kind == ConfigMap {
		encoded = func(n int) int { return n }
	}
	for _, entry := range t.Entries {
		free += encoded(len(entry.Bundle))
	}
	// The room goes in steps, so that it does not move with each write of the bundles.
	const step = 16 << 10
	return min(base64.StdEncoding.DecodedLen(free/step*step), maxBundles) / max(len(t.Entries), 1)
}

// freeIn measures a ConfigMap as the API server does. It measures the other kinds as JSON,
// which is how CRDs are stored, and is larger than how the rest are.
func freeIn(obj client.Object) int {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok {
		text, _ := json.Marshal(obj) // it was decoded from the API server's answer
		return maxObject - len(text)
	}
	free := maxConfigMap
	for _, value := range configMap.Data {
		free -= len(value)
	}
	for _, value := range configMap.BinaryData {
		free -= len(value)
	}
	return free
}
