program first
  use cbx
  real :: field(64, 64, 64) = 1
  type(cbx_array) :: face
  call cbx_alloc(face, mold=field(1, :, :))
  call cbx_upload(face, field(1, :, :))  ! 4,096 scattered elements, from where they lie
end program
