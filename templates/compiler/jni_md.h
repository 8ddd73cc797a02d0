/* What jni.h needs to know of the platform, for every platform that packager compiles for. */
#pragma once

#ifdef _WIN32
#define JNIEXPORT __declspec(dllexport)
#define JNIIMPORT __declspec(dllimport)
typedef long long jlong;
#else
#define JNIEXPORT __attribute__((visibility("default")))
#define JNIIMPORT JNIEXPORT
typedef long jlong;
#endif

#define JNICALL
typedef int jint;
typedef signed char jbyte;
