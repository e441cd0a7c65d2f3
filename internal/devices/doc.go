// Package devices counts DRA devices as resources that core understands.
//
// One rule covers everything: a device counts once under the name of every
// class that selects it, and once under each of those classes' extended
// resource names. A node offers the sum over its devices and a pod pays the sum
// over the devices it takes, however its request was written. A queue may
// also name a model, which is the part of such a sum on the nodes with a label.
//
// The [Ledger] keeps those sums. It must do no I/O, and runs no CEL but that of
// classes, which only administrators write. A [Probe] runs the upstream
// allocator to learn what a pod would really get on one node. Neither chooses
// a device: the DynamicResources plugin does.
package devices
