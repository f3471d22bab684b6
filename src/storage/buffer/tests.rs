use super::arena::Arena;
use super::frame::FrameNo;
use super::guard::{Exclusive, Guard, Wanted};
use super::lru::Lru;

#[test]
fn a_released_frame_gives_up_its_bytes_and_comes_back_with_a_version_that_it_never_had() {
    let arena = Arena::new(2 << 20).unwrap();
    let (frames, mut lru) = (arena.frames(), Lru::new(arena.frames().len()));
    let fill = |lru: &mut Lru| {
        while let Some(number) = lru.take_free(&arena) {
            Exclusive::acquire(Wanted::empty(arena.frame(number))).unwrap().edit().set_word(1000, 7);
        }
    };
    fill(&mut lru);
    let versions: Vec<_> = frames.iter().map(|frame| frame.latch.version().unwrap()).collect();

    lru.set_limit(50);
    (50..frames.len()).for_each(|number| lru.put_free(FrameNo(number as u32)));
    lru.forget_surplus(arena.release(lru.surplus_if_empty().unwrap()));
    assert!(frames[..50].iter().all(|frame| frame.page.word(1000) == 7));
    assert_eq!(frames[54..].iter().all(|frame| frame.page.word(1000) == 0), cfg!(target_os = "linux"));

    lru.set_limit(frames.len());
    fill(&mut lru);
    assert!(frames.iter().zip(versions).skip(50).all(|(frame, old)| frame.latch.version().unwrap() > old));
}
