package sim

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// userManager is the field manager of a test's own writes.
const userManager = "user"

var errCrashed = errors.New("the process has crashed")

// Client is the API server as a user reaches it: with no cache, and no refusals.
func (c *Cluster) Client() client.Client {
	direct := func(_ kube.Key, write func() error) error { return write() }
	return client.WithFieldOwner(apiClient{server: c.server, write: direct}, userManager)
}

// Create creates the objects.
func (c *Cluster) Create(objs ...client.Object) {
	c.t.Helper()
	for _, obj := range objs {
		c.must(c.Client().Create(context.Background(), obj))
	}
}

// Read refreshes obj, which needs only its name, and reports whether it exists.
func (c *Cluster) Read(obj client.Object) bool {
	c.t.Helper()
	err := c.Client().Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
	c.must(client.IgnoreNotFound(err))
	return err == nil
}

// Edit refreshes obj, calls edit to change it, and stores all of it but the status.
func (c *Cluster) Edit(obj client.Object, edit func()) {
	c.t.Helper()
	c.Read(obj)
	edit()
	c.must(c.Client().Update(context.Background(), obj))
}

// EditStatus is Edit for the status.
func (c *Cluster) EditStatus(obj client.Object, edit func()) {
	c.t.Helper()
	c.Read(obj)
	edit()
	c.must(c.Client().Status().Update(context.Background(), obj))
}

// Delete deletes obj if it exists.
func (c *Cluster) Delete(obj client.Object) {
	c.t.Helper()
	c.must(client.IgnoreNotFound(c.Client().Delete(context.Background(), obj)))
}

// Refuse forbids the Program's writes to obj, as an admission policy might, until
// allow is called.
func (c *Cluster) Refuse(obj client.Object) (allow func()) {
	key := keyOf(obj)
	c.refused[key] = true
	return func() { delete(c.refused, key) }
}

// writeAs makes one of p's writes, if it may be made.
func (c *Cluster) writeAs(p *process, key kube.Key, write func() error) error {
	switch {
	case p.dead():
		return errCrashed
	case c.refused[key]:
		return apierrors.NewForbidden(resourceOf(key), key.Name, errors.New("the test refuses it"))
	}
	before := c.server.objects[key]
	if err := write(); err != nil {
		return err
	}
	p.writes++
	if c.OnWrite != nil {
		c.OnWrite(Change{Key: key, Before: before, After: c.server.objects[key]})
	}
	return nil
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}
