//! Adapters for RPC libraries.
