//! The properties of VHLO's ops. A file gives only their values, in the alphabetical order of their
//! names.
//!
//! A version of an op never changes. Only the versions listed here are imported under StableHLO's
//! name, so that a later one, which may mean something else, is refused.
//!
//! These properties of supported ops are not read:
//!
//! | property | why it cannot matter |
//! | --- | --- |
//! | `precision_config`, `result_accuracy`, the parts of a product's `algorithm` | They allow less accuracy than Tenon gives, or ask for that of the type. |
//! | `indices_are_sorted`, `unique_indices`, `known_expanding_dimensions`, `known_nonexpanding_dimensions` | They are promises, and nothing relies on them. |
//! | `is_stable` | Every sort is. |
//! | a custom call's `api_version`, `has_side_effect`, layouts and aliases | They say how to call a foreign function, and none is called. |
//! | a composite's `version` | Its decomposition defines it. |
//! | a function's `function_type` and `sym_visibility` | Its body tells the types, and only `main` is called from outside. |
//! | `dimensions` of `map` | They are all of them. |
//! | `padding` of the first `dynamic_conv` | Its operand replaces it. |

/// The names of the properties that matter, with `_` for each hint before one of them; `None` for
/// an unknown op.
pub(super) fn of(op: &str) -> Option<&'static str> {
    Some(match op {
        "func_v1" => "arg_attrs _ res_attrs sym_name",
        "call_v1" => "callee",
        "composite_v1" | "composite_v2" => "composite_attributes decomposition name version",
        "custom_call_v1" | "custom_call_v2" => {
            "_ backend_config call_target_name called_computations"
        }
        "constant_v1" => "value",
        "compare_v1" => "compare_type comparison_direction",
        "reduce_precision_v1" => "exponent_bits mantissa_bits",
        "iota_v1" | "dynamic_iota_v1" => "iota_dimension",
        "concatenate_v1" | "get_dimension_size_v1" | "sort_v1" => "dimension",
        "reduce_v1" | "reverse_v1" => "dimensions",
        "broadcast_v1" => "broadcast_sizes",
        "broadcast_in_dim_v1" | "dynamic_broadcast_in_dim_v1" => "broadcast_dimensions",
        "transpose_v1" => "permutation",
        "slice_v1" => "limit_indices start_indices strides",
        "dynamic_slice_v1" => "slice_sizes",
        "pad_v1" => "edge_padding_high edge_padding_low interior_padding",
        "fft_v1" => "fft_length fft_type",
        "get_tuple_element_v1" => "index",
        "select_and_scatter_v1" => "padding window_dimensions window_strides",
        "cholesky_v1" => "lower",
        "triangular_solve_v1" => "left_side lower transpose_a unit_diagonal",
        "reduce_window_v1" => {
            "base_dilations padding window_dilations window_dimensions window_strides"
        }
        "dot_general_v1" => {
            "lhs_batching_dimensions lhs_contracting_dimensions _ rhs_batching_dimensions rhs_contracting_dimensions"
        }
        "dot_general_v2" => {
            "_ _ lhs_batching_dimensions _ lhs_contracting_dimensions _ _ _ rhs_batching_dimensions _ \
             rhs_contracting_dimensions"
        }
        "convolution_v1" | "dynamic_conv_v1" => {
            "batch_group_count feature_group_count input_batch_dimension input_feature_dimension \
             input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension \
             kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension \
             output_spatial_dimensions padding _ rhs_dilation window_reversal window_strides"
        }
        "dynamic_conv_v2" => {
            "batch_group_count feature_group_count input_batch_dimension input_feature_dimension \
             input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension \
             kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension \
             output_spatial_dimensions _ rhs_dilation window_reversal window_strides"
        }
        "gather_v1" => {
            "collapsed_slice_dims index_vector_dim _ offset_dims slice_sizes start_index_map"
        }
        "gather_v2" => {
            "collapsed_slice_dims index_vector_dim _ offset_dims operand_batching_dims slice_sizes start_index_map \
             start_indices_batching_dims"
        }
        "dynamic_gather_v1" => {
            "collapsed_slice_dims index_vector_dim _ offset_dims start_index_map"
        }
        "dynamic_gather_v2" => {
            "collapsed_slice_dims index_vector_dim _ offset_dims operand_batching_dims start_index_map \
             start_indices_batching_dims"
        }
        "scatter_v1" => {
            "index_vector_dim _ inserted_window_dims scatter_dims_to_operand_dims _ update_window_dims"
        }
        "scatter_v2" => {
            "index_vector_dim _ input_batching_dims inserted_window_dims scatter_dims_to_operand_dims \
             scatter_indices_batching_dims _ update_window_dims"
        }
        // The second version of each only adds a wish for accuracy.
        "cbrt_v2"
        | "cosine_v2"
        | "exponential_v2"
        | "exponential_minus_one_v2"
        | "log_v2"
        | "log_plus_one_v2"
        | "logistic_v2"
        | "rsqrt_v2"
        | "sine_v2"
        | "sqrt_v2"
        | "tan_v2"
        | "tanh_v2" => "",
        _ if op.ends_with("_v1") => "",
        _ => return None,
    })
}
