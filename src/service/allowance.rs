//! How much each of a connection's buffers may hold: less, the more connections there were when it came.
//!
//! Room that has been offered to a client cannot be taken back, so it is settled once. The n-th oldest connection has
//! at most an n-th of the share, and so all of them together have the least allowance each, and about five shares.

const LEAST_ALLOWANCE: usize = 64 << 10;
pub const GREATEST_ALLOWANCE: usize = 4 << 20;
const SHARE: usize = 32 << 20;

pub fn allowance_among(others: usize) -> usize {
    (SHARE / (others + 1)).clamp(LEAST_ALLOWANCE, GREATEST_ALLOWANCE)
}
