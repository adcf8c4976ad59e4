// Tests the library through its header. It runs in the folder of the test models.

#include <assert.h>
#include <string.h>
#include <tenon.h>

static TenonError error;

static TenonModel *load(const char *path) {
  TenonModel *model;
  assert(tenon_model_load(path, &(TenonOptions){.threads = 2}, &model, &error) == TENON_STATUS_OK);
  return model;
}

static void fails(TenonModel *model, const TenonTensor *inputs, size_t count, TenonControls controls,
                  TenonStatus status, const char *cause) {
  TenonOutputs *outputs = (TenonOutputs *)&error;
  assert(tenon_run(model, inputs, count, &controls, &outputs, &error) == status);
  assert(outputs == NULL && error.status == status && strstr(error.message, cause));
}

static void refuses_bad_models(void) {
  TenonModel *model;
  assert(tenon_model_load("absent.onnx", NULL, &model, &error) == TENON_STATUS_BAD_MODEL);
  assert(model == NULL && strstr(error.message, "absent.onnx"));
  assert(tenon_model_load_bytes(NULL, 0, NULL, &model, NULL) == TENON_STATUS_BAD_MODEL);
  assert(tenon_model_load(NULL, NULL, &model, NULL) == TENON_STATUS_BAD_INPUT);
  assert(tenon_model_load("sum.mlir", &(TenonOptions){.specialize = 9}, &model, NULL) == TENON_STATUS_BAD_INPUT);

  char long_name[3000] = {0};
  memset(long_name, 'x', sizeof long_name - 1);
  assert(tenon_model_load(long_name, NULL, &model, &error) == TENON_STATUS_BAD_MODEL);
  assert(strlen(error.message) == sizeof error.message - 1);
}

static void runs_after_bad_requests(void) {
  TenonModel *model = load("lookup.mlir");
  size_t count;
  const TenonPort *ports = tenon_model_inputs(model, &count);
  assert(count == 2 && !strcmp(ports[0].name, "ids") && ports[0].element_type == TENON_TYPE_I64);
  assert(ports[0].rank == 1 && ports[0].shape[0] == -1 && !ports[0].is_optional && ports[1].is_optional);
  assert(tenon_model_outputs(model, &count)->shape[1] == 2 && count == 1);

  int64_t id = 3;
  TenonTensor ids = {"ids", TENON_TYPE_I64, 1, (size_t[]){1}, &id, sizeof id}, short_ids = ids, odd_ids = ids;
  short_ids.size = 4;
  odd_ids.element_type = 99;
  fails(model, &ids, 1, (TenonControls){0}, TENON_STATUS_FAILED, "out of range");
  fails(model, &short_ids, 1, (TenonControls){0}, TENON_STATUS_BAD_INPUT, "8 bytes");
  fails(model, &odd_ids, 1, (TenonControls){0}, TENON_STATUS_BAD_INPUT, "99");
  fails(model, NULL, 0, (TenonControls){0}, TENON_STATUS_BAD_INPUT, "missing");
  fails(NULL, &ids, 1, (TenonControls){0}, TENON_STATUS_BAD_INPUT, "null");

  id = 1;
  TenonOutputs *outputs;
  assert(tenon_run(model, &ids, 1, NULL, &outputs, NULL) == TENON_STATUS_OK);
  tenon_model_free(model);
  const TenonTensor *rows = tenon_outputs_tensors(outputs, &count);
  assert(count == 1 && !strcmp(rows->name, "rows") && rows->rank == 2 && rows->shape[1] == 2);
  assert(rows->size == 8 && !memcmp(rows->data, (float[]){4, 6}, 8));
  tenon_outputs_free(outputs);
}

static void stops_endless_runs(void) {
  TenonModel *model = load("endless.mlir");
  TenonTensor go = {"go", TENON_TYPE_BOOL, 0, NULL, &(bool){true}, 1};
  fails(model, &go, 1, (TenonControls){.timeout_microseconds = 1000}, TENON_STATUS_DEADLINE, "deadline");
  TenonCancel *cancel = tenon_cancel_new();
  tenon_cancel(cancel);
  fails(model, &go, 1, (TenonControls){.cancel = cancel}, TENON_STATUS_CANCELLED, "cancelled");
  tenon_cancel_free(cancel);
  tenon_model_free(model);
}

static void spells_lists_as_repeated_names(void) {
  TenonModel *model = load("append.mlir");
  int64_t length = 3;
  const TenonTensor inputs[] = {
      {"length", TENON_TYPE_I64, 0, NULL, &length, sizeof length},
      {"x", TENON_TYPE_F32, 1, (size_t[]){1}, (float[]){7}, 4},
      {"items", TENON_TYPE_F32, 1, (size_t[]){2}, (float[]){1, 2}, 8},
      {"items", TENON_TYPE_F32, 1, (size_t[]){0}, NULL, 0},
  };
  TenonOutputs *outputs;
  size_t count;
  assert(tenon_run(model, inputs, 4, NULL, &outputs, NULL) == TENON_STATUS_OK);
  const TenonTensor *items = tenon_outputs_tensors(outputs, &count);
  assert(count == 3 && items[0].shape[0] == 2 && items[1].size == 0 && *(const float *)items[2].data == 7);
  tenon_outputs_free(outputs);

  length = INT64_MAX;
  fails(model, inputs, 2, (TenonControls){.memory_limit = 1 << 20}, TENON_STATUS_OUT_OF_MEMORY, "limit");
  tenon_model_free(model);
}

static void tells_an_empty_list_from_an_absent_optional(void) {
  const char text[] =
      "func.func @main(%n: tensor<i64>, %o: !core.optional<tensor<f32>>)"
      "    -> (tensor<i64>, !core.list<tensor<f32>>, !core.optional<tensor<f32>>) {\n"
      "  %list = core.list_new %n {element = f32} : !core.list<tensor<f32>>\n"
      "  return %n, %list, %o : tensor<i64>, !core.list<tensor<f32>>, !core.optional<tensor<f32>>\n"
      "}";
  TenonModel *model;
  assert(tenon_model_load_bytes(text, sizeof text - 1, NULL, &model, &error) == TENON_STATUS_OK);
  TenonTensor length = {"input0", TENON_TYPE_I64, 0, NULL, &(int64_t){0}, 8};
  TenonOutputs *outputs;
  assert(tenon_run(model, &length, 1, NULL, &outputs, NULL) == TENON_STATUS_OK);
  size_t count;
  const TenonValue *values = tenon_outputs_values(outputs, &count);
  assert(count == 3 && values[0].kind == TENON_KIND_TENSOR && values[0].first == 0 && values[0].count == 1);
  assert(values[1].kind == TENON_KIND_LIST && values[1].count == 0 && !strcmp(values[1].name, "output1"));
  assert(values[2].kind == TENON_KIND_ABSENT && values[2].count == 0);
  tenon_outputs_free(outputs);
  tenon_model_free(model);
}

static void takes_settings_by_name(void) {
  TenonModel *model;
  TenonSetting strict = {"numerics", "strict"};
  assert(tenon_model_load_with("lookup.mlir", NULL, &strict, 1, &model, &error) == TENON_STATUS_OK);
  tenon_model_free(model);

  TenonSetting bad_value = {"numerics", "fast"};
  assert(tenon_model_load_with("lookup.mlir", NULL, &bad_value, 1, &model, &error) == TENON_STATUS_BAD_INPUT);
  TenonSetting bad_name = {"numbers", "strict"};
  assert(tenon_model_load_bytes_with("x", 1, NULL, &bad_name, 1, &model, &error) == TENON_STATUS_BAD_INPUT);
  assert(strstr(error.message, "numbers"));
}

static void keeps_state_in_a_session(void) {
  TenonModel *model = load("append.mlir");
  TenonSession *session;
  assert(tenon_session_new(model, &(TenonState){"items", "shorter"}, 1, NULL, 0, &session, &error) ==
         TENON_STATUS_BAD_INPUT);
  assert(session == NULL && strstr(error.message, "shorter"));
  assert(tenon_session_new(model, &(TenonState){"items", NULL}, 1, NULL, 0, &session, NULL) == TENON_STATUS_BAD_INPUT);

  float first = 1;
  TenonTensor initial = {"items", TENON_TYPE_F32, 1, (size_t[]){1}, &first, sizeof first};
  assert(tenon_session_new(model, &(TenonState){"items", "longer"}, 1, &initial, 1, &session, NULL) == TENON_STATUS_OK);
  first = -1;
  tenon_model_free(model);

  int64_t length;
  const TenonTensor inputs[] = {
      {"length", TENON_TYPE_I64, 0, NULL, &length, sizeof length},
      {"x", TENON_TYPE_F32, 1, (size_t[]){1}, (float[]){7}, 4},
      initial,
  };
  TenonOutputs *outputs;
  size_t count;
  for (length = 2; length <= 3; length++) {
    assert(tenon_session_run(session, inputs, 2, NULL, &outputs, NULL) == TENON_STATUS_OK);
    tenon_outputs_values(outputs, &count);
    assert(count == 0);
    tenon_outputs_free(outputs);
  }
  assert(tenon_session_run(session, inputs, 3, NULL, &outputs, &error) == TENON_STATUS_BAD_INPUT);
  assert(outputs == NULL && strstr(error.message, "session's state"));
  length = INT64_MAX;
  TenonControls limited = {.memory_limit = 1 << 20};
  assert(tenon_session_run(session, inputs, 2, &limited, &outputs, NULL) == TENON_STATUS_OUT_OF_MEMORY);
  assert(tenon_session_run(NULL, inputs, 2, NULL, &outputs, NULL) == TENON_STATUS_BAD_INPUT);

  TenonOutputs *grown;
  TenonOutputs *fresh;
  assert(tenon_session_state(session, &grown, NULL) == TENON_STATUS_OK);
  tenon_session_reset(session);
  assert(tenon_session_state(session, &fresh, NULL) == TENON_STATUS_OK);
  tenon_session_free(session);
  const TenonTensor *items = tenon_outputs_tensors(grown, &count);
  assert(count == 3 && !strcmp(items->name, "items") && *(const float *)items[2].data == 7);
  items = tenon_outputs_tensors(fresh, &count);
  assert(count == 1 && *(const float *)items->data == 1);
  tenon_outputs_free(grown);
  tenon_outputs_free(fresh);
}

static void passes_strings(void) {
  TenonModel *model = load("greet.mlir");
  size_t count;
  assert(tenon_model_inputs(model, &count)->element_type == TENON_TYPE_STRING);
  TenonString strings[] = {{"A\0n", 3}, {NULL, 0}};
  TenonTensor names = {"names", TENON_TYPE_STRING, 1, (size_t[]){2}, strings, sizeof strings}, too_few = names;
  too_few.size = sizeof *strings;
  fails(model, &too_few, 1, (TenonControls){0}, TENON_STATUS_BAD_INPUT, "1 strings do not fill");

  TenonOutputs *outputs;
  assert(tenon_run(model, &names, 1, NULL, &outputs, NULL) == TENON_STATUS_OK);
  tenon_model_free(model);
  const TenonTensor *tensors = tenon_outputs_tensors(outputs, &count);
  const TenonString *greetings = tensors->data;
  assert(tensors->element_type == TENON_TYPE_STRING && tensors->size == sizeof strings);
  assert(greetings[0].size == 10 && !memcmp(greetings[0].data, "hello, A\0n", 10) && greetings[1].size == 7);
  tenon_outputs_free(outputs);
}

int main(void) {
  passes_strings();
  keeps_state_in_a_session();
  takes_settings_by_name();
  tells_an_empty_list_from_an_absent_optional();
  refuses_bad_models();
  runs_after_bad_requests();
  stops_endless_runs();
  spells_lists_as_repeated_names();
  return 0;
}
