/* Stands before glibc's <bits/mathcalls.h> when nvcc compiles.
 *
 * glibc 2.41 added C23's cospi and sinpi, and 2.42 rsqrt. CUDA has long had those names, without
 * noexcept, and the two declarations clash. So glibc's C23 functions are left out of CUDA sources.
 * There is no include guard, because <math.h> reads this file once for each floating type.
 */
#pragma GCC system_header
#if defined __CUDACC__ && __GLIBC_PREREQ(2, 41)
#pragma push_macro("__GLIBC_USE_IEC_60559_FUNCS_EXT_C23")
#undef __GLIBC_USE_IEC_60559_FUNCS_EXT_C23
#define __GLIBC_USE_IEC_60559_FUNCS_EXT_C23 0
#include_next <bits/mathcalls.h>
#pragma pop_macro("__GLIBC_USE_IEC_60559_FUNCS_EXT_C23")
#else
#include_next <bits/mathcalls.h>
#endif
