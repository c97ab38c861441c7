package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
)

// A series is the values of one figure.
type series []float64

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s series) median() float64 { return s.quantile(0.5) }

// spread is the median, with the least and the greatest value.
func (s series) spread(decimals int) string {
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f to %.[1]*[4]f)", decimals, s.median(), slices.Min(s), slices.Max(s))
}

// over divides round by round, which cancels the noise that two trials shared.
func (s series) over(other series) (ratios series) {
	for i := range s {
		ratios = append(ratios, s[i]/other[i])
	}
	return ratios
}

func (f *figures) series(t trial, figure func(sample) float64) (s series) {
	for _, sample := range f.samples[t] {
		s = append(s, figure(sample))
	}
	return s
}

func (f *figures) rate(l load, c contender) series {
	return f.series(trial{l, c}, func(s sample) float64 { return s.rate })
}

func (f *figures) latency(l load, c contender) series {
	return f.series(trial{l, c}, func(s sample) float64 { return s.median })
}

func (f *figures) allocations(l load, c contender) float64 {
	return f.series(trial{l, c}, func(s sample) float64 { return s.allocations }).median()
}

func (f *figures) print(out io.Writer, o options) {
	fmt.Fprintf(out, "%s, %d cores, Redis %s; medians of %d rounds of %v (least to greatest)\n\n",
		runtime.Version(), runtime.NumCPU(), f.redisVersion, o.rounds, o.length)
	fmt.Fprintln(out, "| Load | Server | Requests a second | Median, µs | p99, µs | Allocations |\n|---|---|--:|--:|--:|--:|")
	for i, t := range trials {
		name := t.load.name
		if i > 0 && trials[i-1].load == t.load {
			name = ""
		}
		fmt.Fprintf(out, "| %s | %s | %s | %.0f | %.0f | %.0f |\n", name, t.contender, f.rate(t.load, t.contender).spread(0),
			f.latency(t.load, t.contender).median(), f.series(t, func(s sample) float64 { return s.p99 }).median(), f.allocations(t.load, t.contender))
	}

	fmt.Fprintln(out, "\n| Figure | Measured | Target | Met |\n|---|--:|--:|---|")
	target := func(name string, s series, decimals int, bound string, limit float64) {
		measured, met := fmt.Sprintf("%.*f", decimals, s[0]), "no"
		if len(s) > 1 {
			measured = s.spread(decimals)
		}
		if bound == "at least" && s.median() >= limit || bound == "at most" && s.median() <= limit {
			met = "yes"
		}
		fmt.Fprintf(out, "| %s | %s | %s %v | %s |\n", name, measured, bound, limit, met)
	}
	extra := func(l load) series { return series{f.allocations(l, ours) - f.allocations(l, bare)} }
	target("First requests a second, over Fiber's", f.rate(firsts, ours).over(f.rate(firsts, peer)), 2, "at least", 1.6)
	target("First requests a second, over the floor's", f.rate(firsts, ours).over(f.rate(firsts, floor)), 2, "at least", 0.85)
	target("Replays a second, over Fiber's", f.rate(replays, ours).over(f.rate(replays, peer)), 2, "at least", 1.15)
	target("Median latency on one connection, over Fiber's", f.latency(lone, ours).over(f.latency(lone, peer)), 2, "at most", 1)
	target("Round trips for a first request", series{f.firstTrips}, 2, "at most", 2)
	target("Round trips for a replay", series{f.replayTrips}, 2, "at most", 1)
	target("Allocations beyond bare Echo's, 64 connections", extra(firsts), 1, "at most", 30)
	target("Allocations beyond bare Echo's, 1 connection", extra(lone), 1, "at most", 30)
	target(fmt.Sprintf("Redis bytes for a record with a %d-byte body", answerSize), series{f.recordBytes}, 0, "at most", 450)
	target(fmt.Sprintf("First requests a second with %d records, over the rate with none", o.records),
		f.rate(firsts, oursFull).over(f.rate(firsts, ours)), 2, "at least", 0.9)
}
