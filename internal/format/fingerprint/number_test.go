package fingerprint_test

import (
	"flag"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
	_ = flag.Set("rapid.nofailfile", "true")
}

var byValue = policy.Policy{NumbersByValue: true}

func TestNumbersMatchOnlyWithinTheirValue(t *testing.T) {
	nines, zeros := strings.Repeat("9", 1000), strings.Repeat("0", 1000)
	requireGroups(t, func(text string) store.Fingerprint { return post(jsonType, `{"amount":[`+text+"]}").sum(byValue) }, [][]string{
		{"1", "1.0", "10e-1", "0.1E+1", "1e0", "1e-00", "1" + zeros + "e-1000"}, {`"1"`}, {`"1.0"`}, {"-1", "-1.00"}, {"10", "1e1"},
		{"0", "-0", "0.0", "-0e-5", "0e" + nines},
		{"9007199254740992"}, {"9007199254740993"}, {"0.1"}, {"0.10000000000000001"},
		{"1e999999999", "10e999999998"}, {"1e-999999999"}, {"1e999999998"},
		{"1e1000000000000000000", "10e999999999999999999"}, {"1e999999999999999999", "0.1e1000000000000000000"},
		{"1e1" + zeros, "10e" + nines}, {"1e" + nines, "0.1e1" + zeros}, {"1e-" + nines, "10e-1" + zeros}, {"1e-1" + zeros, "0.1e-" + nines},
		{"01"}, {"1."}, {"+1"}, {"1e"}, // not JSON
	})
	require.NotEqual(t, post(formType, "a=1").sum(byValue), post(formType, "a=1.0").sum(byValue), "a form has only text")
}

func TestNumbersMatchExactlyWhenTheyAreEqual(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|1[01]{0,2})(\.[01]{1,3})?([eE][+-]?0?[0-3])?`)
	rapid.Check(t, func(t *rapid.T) {
		sums, values := map[string]store.Fingerprint{}, map[store.Fingerprint]string{}
		for _, text := range rapid.SliceOfN(numbers, 12, 12).Draw(t, "numbers") {
			exact, _ := new(big.Rat).SetString(text)
			value, sum := fmt.Sprint(exact), post(jsonType, text).sum(byValue)
			if earlier, ok := sums[value]; ok {
				require.Equal(t, earlier, sum, text)
			}
			if earlier, ok := values[sum]; ok {
				require.Equal(t, earlier, value, text)
			}
			sums[value], values[sum] = sum, value
		}
	})
}
