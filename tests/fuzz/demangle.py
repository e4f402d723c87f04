PARSERS = ["user/binary/demangle.c"]
MAX_BYTES = 9000
QUICK_RUNS = 20000
WORDS = b"Dp DT Dt Do sp sZ sr fp_ T_ T0_ RT_ OT_ S_ S0_ S5_ IiE JE Ul Ut_ cv B_ B0_ Lb1E".split()


def seeds():
    yield from b"""
    _ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_iteratorIPiS1_EEDpOT_@plt
    _ZZN3app3runIJicEEEDTsZT_EDpRT_ENKUlvE_clEv.llvm.123
    _ZNSt17_Function_handlerIFvvEZ4mainEUlvE0_E9_M_invokeERKSt9_Any_data.cold
    _ZThn8_N1a1bcvT_IiEEv
    _ZN1aIXadL_ZN1b1cEvEELi3EA2_PFviEM1dKFivEE1fB5cxx11Ev
    _ZZ1fI1aIiiEEDTclsr1bIT_E1gspfp_EEDpT0_E1x
    _ZN4core3ptr85drop_in_place$LT$std..rt..lang_start$LT$$LP$$RP$$GT$$GT$17h0123456789abcdefE
    _RINvNtCs1234_4core3mem4swapTjRL_eEEB4_
    _RNvXs_NtCs1_3app3fooINtB4_3BarKj8_FG_UKCRL0_hEuDNtB4_1Tp1AhEL_ENtB4_1T3run
    _RNCNvCs1_u8gdel_5qa4main0B3_
    """.split()
    yield b"_Z1fI" + b"P" * 8000 + b"iEv"
    yield b"_RIC1a" + b"R" * 8000 + b"hE"
