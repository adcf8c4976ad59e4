// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @cycle(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{the nodes of a tree form a cycle}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "BRANCH_LT", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 2, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @missing_child(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{tree 0 has no node 3}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [3, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @child_in_another_tree(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{tree 0 has no node 2}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 1], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @repeated_id(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{tree 0 has two nodes with the id 1}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 1],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @feature_beyond_the_input(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{a tree reads feature 2, but the input has 2}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [2, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @negative_feature(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{a tree reads feature -1}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [-1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @missing_target(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{a leaf has a weight for target 1, but there are 1}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 1], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @short_list(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{'nodes_values' has 2 elements, but 'nodes_modes' has 3}}
  %0 = "onnx.ai.onnx.ml::TreeEnsembleRegressor"(%x) {
    n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @own_child(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{the nodes of a tree form a cycle}}
  %0 = "onnx.ai.onnx.ml::TreeEnsemble"(%x) {
    n_targets = 1, tree_roots = [0], nodes_modes = [0], nodes_featureids = [0], nodes_splits = [0.5],
    nodes_truenodeids = [0], nodes_trueleafs = [0], nodes_falsenodeids = [1], nodes_falseleafs = [1],
    leaf_targetids = [0, 0], leaf_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @missing_leaf(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{the ensemble has no leaf 2}}
  %0 = "onnx.ai.onnx.ml::TreeEnsemble"(%x) {
    n_targets = 1, tree_roots = [0], nodes_modes = [0], nodes_featureids = [0], nodes_splits = [0.5],
    nodes_truenodeids = [0], nodes_trueleafs = [1], nodes_falsenodeids = [2], nodes_falseleafs = [1],
    leaf_targetids = [0, 0], leaf_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @missing_set(%x: tensor<?x2xf32>) -> !core.any {
  // expected-error @+1 {{'membership_values' has too few sets}}
  %0 = "onnx.ai.onnx.ml::TreeEnsemble"(%x) {
    n_targets = 1, tree_roots = [0], nodes_modes = [6], nodes_featureids = [0], nodes_splits = [0.5],
    nodes_truenodeids = [0], nodes_trueleafs = [1], nodes_falsenodeids = [1], nodes_falseleafs = [1],
    leaf_targetids = [0, 0], leaf_weights = [1.0, 2.0]
  } : (tensor<?x2xf32>) -> !core.any
  func.return %0 : !core.any
}
