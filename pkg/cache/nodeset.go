package cache

import "math/big"

// NodeSet is a set of nodes at one bit each, since every waiting unit has one. The zero value is empty.
type NodeSet struct{ bits big.Int }

// Add puts a node in the set.
func (s *NodeSet) Add(n *Node) { s.bits.SetBit(&s.bits, n.index, 1) }

// Has reports whether a node is in the set.
func (s *NodeSet) Has(n *Node) bool { return s.bits.Bit(n.index) == 1 }

// Empty reports whether the set has no node.
func (s *NodeSet) Empty() bool { return s.bits.Sign() == 0 }

// Overlaps reports whether two sets have a node in common.
func (s *NodeSet) Overlaps(other *NodeSet) bool {
	a, b := s.bits.Bits(), other.bits.Bits()
	for i := range min(len(a), len(b)) {
		if a[i]&b[i] != 0 {
			return true
		}
	}
	return false
}
