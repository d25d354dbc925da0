//! Golden-file testing: CHECK matching and the test runner.
