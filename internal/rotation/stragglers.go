package rotation

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// NameSeparator is no comma, since a phrase among the names can have one.
	NameSeparator = "; "
	// namedStragglers is how many stragglers a message has room for.
	namedStragglers = 5
	// foreigner stands for the first straggler that a message must not name.
	foreigner = "an object in another namespace"
)

// Stragglers are those that have yet to complete a step, as a message shows them.
type Stragglers struct {
	// Names are the first few, each as KIND/NAME or KIND/NAMESPACE/NAME, or as a phrase for
	// a group that cannot be listed. Tenants choose these names.
	Names []string
	// More counts the others.
	More int
}

// ShownIn returns the wait's stragglers for the status or Events of an object in namespace. Those of
// other namespaces are only counted: the leaves of a ClusterIssuer wait for each other, and a tenant
// can read its own leaf. A cluster-scoped object, whose namespace is empty, names all.
func (w Wait) ShownIn(namespace string) Stragglers {
	names := slices.DeleteFunc(slices.Clone(w.Stragglers[:min(len(w.Stragglers), namedStragglers)]), func(name string) bool {
		parts := strings.Split(name, "/")
		return namespace != "" && len(parts) == 3 && parts[1] != namespace
	})
	if len(names) == 0 && len(w.Stragglers) > 0 {
		names = []string{foreigner}
	}
	return Stragglers{Names: names, More: len(w.Stragglers) - len(names)}
}

// Count is how many there are in all.
func (s Stragglers) Count() int { return len(s.Names) + s.More }

// String lists them in one line.
func (s Stragglers) String() string {
	list := strings.Join(s.Names, NameSeparator)
	if s.More > 0 {
		list += fmt.Sprintf(" and %d more", s.More)
	}
	return list
}
