package target

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestConfigMapIsMeasuredAsTheAPIServerDoes(t *testing.T) {
	// JSON takes six bytes for each of these characters.
	configMap := &corev1.ConfigMap{
		Data:       map[string]string{"page.html": strings.Repeat("<", 300<<10)},
		BinaryData: map[string][]byte{"logo": make([]byte, 500<<10)},
	}
	if free := freeIn(configMap); free != 224<<10 {
		t.Errorf("%d bytes are free, want %d", free, 224<<10)
	}
}
