package batch

import (
	"context"
	"errors"
	"time"

	"sfabric/gocore/site/slurm"
)

// Follow carries on from Submit's receipt until no subtask is left to run, and
// submits what a full queue has kept back, unless the batch is cancelled. It
// calls progress after each look at Slurm.
func (b *Batch) Follow(ctx context.Context, request Request, receipt Receipt, progress func(Status)) (Status, error) {
	var warnings []string
	for began := time.Now(); ; {
		status, err := b.Status(ctx)
		if err != nil {
			return status, err
		}
		silent := status.States[Unknown] > 0 && len(status.Warnings) > 0
		status.Warnings = append(status.Warnings, warnings...)
		progress(status)
		if receipt.Left+status.States[Pending]+status.States[Running] == 0 && !silent {
			return status, nil
		}
		// The pause grows, which spares slurmctld on a long batch.
		if err := pause(ctx, min(max(time.Since(began)/50, time.Second), 30*time.Second)); err != nil {
			return status, err
		}
		if receipt.Left == 0 {
			continue
		}
		receipt, err = (&submission{Batch: b, request: request, start: receipt.start, feeding: true}).run(ctx)
		if errors.Is(err, ErrCancelled) {
			receipt.Left, warnings = 0, []string{ErrCancelled.Error()}
		} else if err != nil && !errors.Is(err, slurm.ErrFull) {
			return status, err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
