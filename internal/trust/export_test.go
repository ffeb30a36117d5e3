package trust

import (
	"context"

	"github.com/certlet/certlet/internal/rotation"
)

// Observe gives the answers that Advance would act on.
func (s *Surveyor) Observe(ctx context.Context, scope Scope, questions rotation.Questions) rotation.Observation {
	return (&survey{Surveyor: s}).observe(ctx, scope, questions)
}
