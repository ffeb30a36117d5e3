package doctor

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/kube"
)

// This file writes the commands with which many fixes end.

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:=,@-]+$`)

// command gives a line that is safe to paste into a shell, whatever the cluster calls its objects.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func kubectl(namespace string, words ...string) string {
	return command(append([]string{"kubectl", "-n", namespace}, words...)...)
}

func deletePods(namespace string, pods []string) string {
	return kubectl(namespace, append([]string{"delete", "pod"}, pods...)...)
}

func (o Object) describe() string {
	if o.Namespace == "" {
		return command("kubectl", "describe", strings.ToLower(o.Kind), o.Name)
	}
	return kubectl(o.Namespace, "describe", strings.ToLower(o.Kind), o.Name)
}

// targetEvents names no target, so that targets with one fault get one fix. The Events of
// cluster-scoped objects are kept in the default namespace.
func targetEvents() string {
	return kubectl(metav1.NamespaceDefault, "get", "events", "--field-selector", "source="+kube.FieldManager)
}
