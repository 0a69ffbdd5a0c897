//! A cluster inside a test.
