package kube

import (
	"bytes"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/certlet/certlet/internal/problem"
)

// Whatever a Certificate's spec holds, the informer can decode what it is given.
func FuzzUnreadableFilter(f *testing.F) {
	for _, seed := range []string{`{"duration":"1h"}`, `{"duration":"90d"}`, `{"revisionHistoryLimit":1e10}`, `{"dnsNames":[null,7]}`, `[]`} {
		f.Add(seed)
	}
	decoder := serializer.NewCodecFactory(Scheme()).UniversalDeserializer()
	filter := &unreadableFilter{decoder: decoder, warn: func(runtime.Object, *problem.Problem) {}}
	f.Fuzz(func(t *testing.T, spec string) {
		if !json.Valid([]byte(spec)) {
			return // the API server sends only JSON
		}
		rewrite := func(with func(*json.Decoder) ([]byte, error), text string) []byte {
			out, err := with(json.NewDecoder(bytes.NewBufferString(text)))
			if err != nil {
				t.Fatal(err)
			}
			return out
		}
		object := `{"apiVersion":"cert-manager.io/v1","kind":"Certificate","metadata":{"name":"a"},"spec":` + spec + `}`
		list := rewrite(filter.list, `{"apiVersion":"cert-manager.io/v1","kind":"CertificateList","metadata":{},"items":[`+object+`]}`)
		var event struct{ Object json.RawMessage }
		if err := json.Unmarshal(rewrite(filter.event, `{"type":"ADDED","object":`+object+`}`), &event); err != nil {
			t.Fatal(err)
		}
		for _, passed := range [][]byte{list, event.Object} {
			if _, _, err := decoder.Decode(passed, nil, nil); err != nil {
				t.Errorf("%s came through: %v", passed, err)
			}
		}
	})
}
