/* Makes an ONNX Runtime session in which Hone runs what it can, and says what that is.
 *
 *   onnxruntime LIBHONE MODEL [DATABASE_OR_SNAPSHOT]
 */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

int main(int count, char** words) {
  if (count < 3) return 2;
  ort = OrtGetApiBase()->GetApi(23);
  OrtEnv* environment = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &environment));
  check(ort->RegisterExecutionProviderLibrary(environment, "hone", words[1]));

  OrtSessionOptions* options = NULL;
  check(ort->CreateSessionOptions(&options));
  const OrtEpDevice* const* devices = NULL;
  size_t device_count = 0;
  check(ort->GetEpDevices(environment, &devices, &device_count));
  for (size_t i = 0; i < device_count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), "HoneExecutionProvider") != 0) continue;
    const char* keys[] = {"verbose", "source"};
    const char* values[] = {"1", words[3]};
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, environment, &devices[i], 1, keys,
                                                        values, count > 3 ? 2 : 1));
  }

  OrtSession* session = NULL;
  check(ort->CreateSession(environment, words[2], options, &session));
  /* From here on it is a session like any other. */
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  check(ort->UnregisterExecutionProviderLibrary(environment, "hone"));
  ort->ReleaseEnv(environment);
  return 0;
}
