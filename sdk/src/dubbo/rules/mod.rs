//! Dubbo's traffic rules.
