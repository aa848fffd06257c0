//! Policy, trust and standing decisions.
