//! From effects to an assessment, under a policy.
