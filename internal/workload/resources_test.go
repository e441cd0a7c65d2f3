package workload

import (
	"math"
	"math/big"
	"testing"
)

func TestResources(t *testing.T) {
	a, b := Resources{"x": 3, "y": 2}, Resources{"y": 2, "z": 5}
	expect(t, "Add", a.Add(b), Resources{"x": 3, "y": 4, "z": 5})
	expect(t, "Sub", a.Sub(b), Resources{"x": 3, "z": -5})
	expect(t, "Max", a.Max(b), Resources{"x": 3, "y": 2, "z": 5})
	expect(t, "Scale", a.Scale(2), Resources{"x": 6, "y": 4})
	expect(t, "Above", a.Above(Resources{"x": 0, "z": 1}), []string{"x"})
	expect(t, "Above, at the limit", a.Above(b), nil)
	expect(t, "FitsIn", []bool{a.FitsIn(a), a.FitsIn(b), Resources(nil).FitsIn(nil)}, []bool{true, false, true})
	expect(t, "Equal", []bool{a.Equal(Resources{"x": 3, "y": 2, "z": 0}), a.Equal(a.Max(b)), a.Max(b).Equal(a)}, []bool{true, false, false})
	expect(t, "IsZero", []bool{Resources{"x": 0}.IsZero(), a.IsZero()}, []bool{true, false})
	expect(t, "operands afterwards", a.String()+", "+b.String(), "x=3 y=2, y=2 z=5")
}

func TestArithmeticSaturates(t *testing.T) {
	clamp := func(exact *big.Int) int64 {
		switch {
		case exact.IsInt64():
			return exact.Int64()
		case exact.Sign() > 0:
			return math.MaxInt64
		}
		return math.MinInt64
	}
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -2, -1, 0, 1, 2, 1 << 32, math.MaxInt64 - 1, math.MaxInt64}
	for _, a := range edges {
		for _, b := range edges {
			x, y, r := big.NewInt(a), big.NewInt(b), Resources{"x": a}
			got := []int64{r.Add(Resources{"x": b})["x"], r.Sub(Resources{"x": b})["x"], r.Scale(b)["x"]}
			want := []int64{clamp(new(big.Int).Add(x, y)), clamp(new(big.Int).Sub(x, y)), clamp(new(big.Int).Mul(x, y))}
			expect(t, "sum, difference and product of "+x.String()+" and "+y.String(), got, want)
		}
	}
}
