//! Coordination on the tree.
