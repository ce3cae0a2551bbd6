-- What the vendor's library takes if it may round an f32 workload to TF32.
ALTER TABLE placings ADD vendor_tf32_time_us REAL;
